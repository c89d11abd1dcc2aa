# Serves one Python process. A message is a line that constructs a Load or a Call, and the tensors are in shared
# memory. A reply ends with a NUL: it is empty for success, or says what went wrong.
module OpregWorker

# This code starts far more often than it runs hot. The users' modules are optimised as usual.
Base.Experimental.@optlevel 1
@nospecialize

"A function in a file. Each time that its op is loaded, `serial` is new."
struct Load
    serial::Int
    file::String
    modulename::String
    name::String
end

"A tensor's place in the shared memory."
struct Slot
    type::DataType
    shape::Dims
    offset::Int
    bytes::Int
end

struct Input
    slot::Slot
end

struct Output
    slot::Slot
    name::String
end

"An output that is one of the inputs."
struct InPlace
    input::Int
end

struct Call
    load::Load
    tensors::Vector{Any}  # with nothing for an absent input
    attributes::NamedTuple
    bytes::Int
end

"A mistake that needs no stack trace."
struct Mistake <: Exception
    message::String
end
Base.showerror(io::IO, mistake::Mistake) = print(io, mistake.message)

# Loading

"A file that has run, in a module of its own, with the text of each file that it included."
struct Included
    home::Module
    sources::Dict{String,String}
end

const FILES = Dict{String,Included}()
const FUNCTIONS = Dict{Int,Any}()

is_current(included::Included) = all(((path, text),) -> isfile(path) && read(path, String) == text, included.sources)

function include_anew(file::String)
    included = Included(Core.eval(Main, :(module $(gensym("File")) end)), Dict{String,String}())
    record(_, path) = included.sources[path] = read(path, String)
    push!(Base.include_callbacks, record)
    try
        Base.include(included.home, file)
    finally
        filter!(!=(record), Base.include_callbacks)
    end
    return included
end

"Not just any name that the module can see: a missing `copy!` must not turn into that of Base."
function member(home::Module, name::AbstractString, missing_text::String)
    symbol = Symbol(name)
    if isdefined(home, symbol) && Base.moduleroot(Base.binding_module(home, symbol)) ∉ (Base, Core)
        return getfield(home, symbol)
    end
    own = filter(!startswith("#"), string.(setdiff(names(home; all=true), (:eval, :include, nameof(home)))))
    throw(Mistake("$missing_text $name" * (isempty(own) ? "" : "; it has: " * join(own, ", "))))
end

function find(home::Module, load::Load)
    for name in split(load.modulename, '.')
        name == "Main" && continue
        home = member(home, name, "$(basename(load.file)) has no module")
    end
    return member(home, load.name, "the module $(load.modulename) has no function")
end

function handle(load::Load)
    haskey(FUNCTIONS, load.serial) && return FUNCTIONS[load.serial]
    if !(haskey(FILES, load.file) && is_current(FILES[load.file]))
        FILES[load.file] = include_anew(load.file)
    end
    return FUNCTIONS[load.serial] = Base.invokelatest(find, FILES[load.file].home, load)
end

# Calling

"A NaN in every floating type. Outputs start as this, and not as what an earlier call left there."
const BLANK = 0x7ff5

mutable struct Shared
    start::Ptr{UInt8}
    bytes::Int
end
const SHARED = Shared(C_NULL, 0)
const SOCKET, MEMORY, LIFELINE = (parse(Cint, argument) for argument in ARGS)

"The old mapping stays, since a kernel may have kept an array."
function map_memory()
    read_write, shared, bytes = 3, 1, filesize(stat(RawFD(MEMORY)))
    start = @ccall mmap(C_NULL::Ptr{Cvoid}, bytes::Csize_t, read_write::Cint, shared::Cint, MEMORY::Cint, 0::Int)::Int
    systemerror("mmap", start == -1)
    SHARED.start, SHARED.bytes = start, bytes
end

wrap(slot::Slot) = unsafe_wrap(Array, Ptr{slot.type}(SHARED.start + slot.offset), slot.shape)

"A tensor's memory as 16-bit words. Each Slot has room after it for an odd byte."
words(slot::Slot) = unsafe_wrap(Array, Ptr{UInt16}(SHARED.start + slot.offset), cld(slot.bytes, 2))

argument(::Nothing, earlier) = nothing
argument(input::Input, earlier) = wrap(input.slot)
argument(output::InPlace, earlier) = earlier[output.input]
argument(output::Output, earlier) = (fill!(words(output.slot), BLANK); wrap(output.slot))

function handle(call::Call)
    kernel = handle(call.load)
    call.bytes > SHARED.bytes && map_memory()
    arrays = Any[]
    for tensor in call.tensors
        push!(arrays, argument(tensor, arrays))
    end
    result = Base.invokelatest(kernel, arrays...; call.attributes...)
    for (tensor, array) in zip(call.tensors, arrays)
        if tensor isa Output && all(==(BLANK), words(tensor.slot)) && is_meant_for(array, result)
            name = tensor.name
            throw(Mistake("$(call.load.name) returned its result and left $name unwritten; write `$name .= ...`"))
        end
    end
end

"Whether the function seems to have said `y = ...` for `y .= ...`."
is_meant_for(output, result) = false
is_meant_for(output, result::Tuple) = any(part -> is_meant_for(output, part), result)
is_meant_for(output, result::Union{AbstractArray,Number}) =
    !isempty(output) && length(result) == length(output) && !all(isequal.(vec(collect(result)), vec(output)))

# Serving

"Julia's own message, and the users' lines that led to it."
function describe(error, trace)
    text = sprint(showerror, error isa LoadError ? error.error : error; context=:limit => true)
    isempty(text) && (text = repr(error))  # an empty reply would mean success
    frames = error isa Mistake ? [] : filter(frame -> is_users(string(frame.file)), stacktrace(trace))
    places = unique!(["\n  in $(frame.func) at $(frame.file):$(frame.line)" for frame in frames])
    return replace(text * join(first(places, 10)), r"(Main\.)?var\"##File#\d+\"\." => "", "\0" => "\\0")
end

is_users(file::String) = isabspath(file) && file != @__FILE__() && isfile(file)

"LIFELINE is never read: it only has to stay open, for `_kill_on_hangup` in process.py."
function serve()
    set_flags, close_on_exec = 2, 1  # a program that a kernel starts must not hold these open
    for descriptor in (SOCKET, MEMORY, LIFELINE)
        @ccall fcntl(descriptor::Cint, set_flags::Cint; close_on_exec::Cint)::Cint
    end
    empty!(ARGS)
    incoming, outgoing = fdio(SOCKET), fdio(SOCKET)
    parsed = Dict{String,Any}()
    while !eof(incoming)
        line = readline(incoming)
        try
            length(parsed) > 4096 && empty!(parsed)
            handle(get!(() -> Core.eval(OpregWorker, Meta.parse(line)), parsed, line))
        catch error
            write(outgoing, Base.invokelatest(describe, error, catch_backtrace())::String)
        end
        Libc.flush_cstdio()
        write(outgoing, 0x00)
        flush(outgoing)
    end
end

end

OpregWorker.serve()
