module Linear

# The inputs, then the outputs to fill; attributes come by keyword.
function linear!(x, w, b, y; scale)
    y .= scale .* (x * w) .+ b'
end

end
