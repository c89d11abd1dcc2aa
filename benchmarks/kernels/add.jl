module Add

add!(a, b, y) = y .= a .+ b

end
