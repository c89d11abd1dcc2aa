"""Launches on a real GPU."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import opreg
from support import ROOT
from torch_support import compiled, torch

pytestmark = pytest.mark.skipif(not (torch.cuda.is_available() and shutil.which("nvcc")), reason="needs a GPU and nvcc")
same = torch.testing.assert_close


@pytest.fixture(scope="module")
def ops():
    registry = opreg.Registry()
    registry.load(ROOT / "examples" / "cuda", Path(__file__).with_name("on_gpu.yaml"))
    return registry


def normal(*shape, **keys):
    return torch.randn(shape, device="cuda", **keys)


def centered(x):
    return x - x.mean(1, keepdim=True)


def test_every_way_to_call(ops):
    op, x = ops["Center"], normal(70, 300).T
    exported = op.export("torch")
    for function in (op, exported, compiled(exported), compiled(exported, "inductor")):
        for rows in (300, 7):
            same(function(x[:rows], scale=2.0), 2 * centered(x[:rows]))
    same(torch.vmap(exported)(x.reshape(3, 100, 70)).reshape(x.shape), centered(x))
    same(op(x, out=torch.empty_like(x)), centered(x))
    torch.library.opcheck(exported, (x,))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_dtypes_views_and_optional_inputs(ops, dtype):
    x = normal(6, 50, dtype=getattr(torch, dtype))
    for view in (x, x.T, x[:, ::3], x.ravel()[1:], x[0].expand(4, 50), x[0, 0], x[:0]):
        same(ops["Square"](view), view * view)
    for bias in (3, x.new_full((), 3), torch._neg_view(x.new_full((), -3))):
        same(ops["Square"](x, bias), x * x + 3)


def test_in_place(ops):
    total, x = normal(40, 3), normal(40, 3)
    expected = total + x
    assert ops["AddTo"](total, x) is total
    same(total, expected)
    ops["AddTo"].export("torch")(total.T, total.T)
    same(total, 2 * expected)


def test_a_backward_op_runs_on_the_gpu_too(ops):
    square, x = ops["Square"].export("torch"), normal(5, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(square, (x,))
    same(*torch.autograd.grad(compiled(square)(x).sum(), x), 2 * x)


def test_a_gradient_that_only_the_host_has_is_computed_there(ops):
    ops.add_impl("Center", backend="akg", func=f"{ROOT}/examples/cuda/center.py:center")
    x, dy = normal(5, 3, requires_grad=True), normal(5, 3)
    same(*torch.autograd.grad(ops["Center"](x), x, dy), centered(dy))


def test_a_cuda_graph_replays_a_launch_with_its_workspace(ops):
    op, x, graph = ops["Center"], normal(64, 100), torch.cuda.CUDAGraph()
    op(x)
    with torch.cuda.graph(graph):
        y = op(x)
    for _ in range(2):
        x.normal_()
        graph.replay()
        same(y, centered(x))


def test_threads_on_streams_of_their_own(ops):
    def errors(rows):
        with torch.cuda.stream(torch.cuda.Stream()):
            xs = [normal(rows, 4000) for _ in range(50)]
            return max((ops["Center"](x) - centered(x)).abs().max().item() for x in xs)

    with ThreadPoolExecutor(8) as pool:
        assert max(pool.map(errors, [500, 501] * 4)) < 1e-5


def test_mistakes_are_errors_and_leave_the_gpu_usable(ops):
    x = normal(4)
    with pytest.raises(opreg.KernelError, match="AddTo did not launch; CUDA says: invalid"):
        ops["AddTo"](x, x.clone(), threads=4096)
    with pytest.raises(opreg.ArgumentError, match="needs its inputs on one device"):
        ops["AddTo"](x, x.cpu())
    with pytest.raises(opreg.SelectionError, match="the target is gpu"):
        ops["std::Relu"](x)
    same(ops["Square"](x), x * x)


def test_a_bundle_launches_with_no_compiler(ops, tmp_path, no_compiler):
    batch = ops.build([(ops["Center"].using(target="gpu"), "float32[4,3]")], bundle=tmp_path / "lib.opreg")
    no_compiler()
    registry, x = opreg.Registry(packs=False), normal(9, 30)
    registry.load(batch.bundle)
    same(registry["Center"](x), centered(x))
