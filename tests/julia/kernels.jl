module Kernels

copy!(x::Array{T,N}, y::Array{T,N}) where {T,N} = y .= x

"Each element's index in decimal digits, counted from 1."
function index!(x, y)
    for at in CartesianIndices(y)
        y[at] = x[at] + foldl((number, digit) -> 10number + digit, Tuple(at); init=0)
    end
end

function describe!(x, text; attributes...)
    text .= 0
    copyto!(text, codeunits(isempty(attributes) ? string(eltype(x)) : repr(values(attributes))))
end

echo!(text; value) = copyto!(text, codeunits(value))
number!(y; value, to) = y[] = value

function statistics!(x, weights, sums, largest)
    sums .= vec(sum(weights === nothing ? x : x .* weights'; dims=2))
    largest[] = maximum(x)
    x .= 0
end

function accumulate!(total, terms...)
    @assert terms[end] === total
    for term in terms[1:end-1]
        total .+= term
    end
end

"As written for MindSpore, where the sizes are Python's and the memory is row-major."
function transpose_raw!(x, y)
    y[:] = permutedims(reshape(x, reverse(size(x))))
end

function act!(y; how)
    y[] = getpid()
    how == "throw" && error("no good: é")
    how == "bounds" && y[5]
    how == "recurse" && deeper(1)
    how == "print" && (println("é"^50_000); println(stderr, "careful"); @ccall puts("from C"::Cstring)::Cint)
    how == "crash" && unsafe_store!(Ptr{Int}(8), 1)
    how == "exit" && exit(3)
    how == "spin" && (println(getpid()); while true end)
end
deeper(n) = deeper(n + 1) + 1

rebind(x, y) = y = x .+ 1
half!(x, y) = y[1] = x[1]

module Inner
twice!(x, y) = y .= 2 .* x
end

end
