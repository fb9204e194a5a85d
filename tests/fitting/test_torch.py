import sys

import jax
import jax.numpy as jnp
import pytest

import arraygfx as ag
from arraygfx import raster, sdf
from arraygfx._fitting import tensors
from arraygfx._fitting import torch as _torch


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_a_torch_optimizer_moves_a_shape_to_its_target(torch):
    @ag.to_torch
    def draw(center, radius):
        return raster.render(raster.fill(raster.circle(center, radius), "teal"), 32, 32)

    target = draw(torch.tensor([19.0, 14.0]), torch.tensor(8.0))
    center = torch.tensor([13.0, 17.0], requires_grad=True)
    radius = torch.tensor(5.0, requires_grad=True)
    optimizer = torch.optim.Adam([center, radius], lr=0.3)
    for _ in range(150):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(draw(center, radius), target).backward()
        optimizer.step()
    assert [*center.tolist(), radius.item()] == pytest.approx([19, 14, 8], abs=0.05)


def test_strided_tensors_and_pytrees_match_torch(torch):
    def function(xp, pair, index, *, power):
        a, b = pair
        return {"y": xp.sin(a) * b, "z": a[index] ** power, "n": index + 1}

    x = torch.linspace(0, 1, 24).reshape(4, 6).requires_grad_()
    gradients = []
    for run, xp in (ag.to_torch(function), jnp), (function, torch):
        out = run(xp, (x.T[1::2], x[0, 1].expand(3, 4)), torch.tensor([2, 0]), power=3)
        assert out["n"].tolist() == [3, 1]
        gradients += torch.autograd.grad(out["y"].sum() + out["z"].T.mean(), x)
    torch.testing.assert_close(*gradients)


def test_new_values_do_not_retrace(torch):
    traces = []
    square = ag.to_torch(lambda x: traces.append(x) or x**2)
    for value in (1.0, 2.0, 3.0):
        x = torch.tensor(value, dtype=torch.float64, requires_grad=True)
        square(x).backward()
        assert x.grad == 2 * value
    assert len(traces) == 1


def test_changing_tensors_in_place_does_not_reach_jax(torch):
    x = torch.ones(64, requires_grad=True)
    y = ag.to_torch(lambda x: jnp.exp(x * x))(x)
    total = y.sum()
    with torch.no_grad():
        x.zero_(), y.zero_()
    total.backward()
    torch.testing.assert_close(x.grad, torch.full((64,), 2 * torch.e))


def test_tensors_cross_without_a_copy_unless_they_would_be_one(torch):
    x, seen = torch.ones(64), []

    def twice(array):
        doubled = 2 * array
        seen.extend([array.unsafe_buffer_pointer(), doubled.unsafe_buffer_pointer()])
        return (doubled, doubled, array), None

    results, _ = tensors.on_tensors(twice, [x])
    assert seen == [x.data_ptr(), results[0].data_ptr()]
    assert len({tensor.data_ptr() for tensor in (x, *results)}) == 4


def test_a_constant_result_is_new_each_time(torch):
    ones = jnp.ones(3)
    draw = ag.to_torch(lambda radius: (raster.coverage(raster.circle(8, radius), 16, 16), ones))
    draw(torch.tensor(5.0))[1].zero_()
    assert draw(torch.tensor(5.0))[1].tolist() == ones.tolist() == [1, 1, 1]


@pytest.mark.parametrize("kind, advice", [("cuda", "pip install"), ("mps", "keep the tensors")])
def test_a_device_that_jax_lacks_goes_through_the_host(torch, kind, advice):
    device = torch.device(kind, 7)

    class Elsewhere(torch.Tensor):
        """A stand-in for a tensor on that device, which only `to` can bring back."""

        __torch_function__ = torch._C._disabled_torch_function_impl
        __dlpack__ = None
        device = property(lambda _: device)

        def detach(self):
            return super().detach().as_subclass(Elsewhere)

    class Transfers(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function is torch.Tensor.to:
                return args[0].clone().as_subclass(Elsewhere if args[1] == device else torch.Tensor)
            return function(*args, **kwargs or {})

    def scaled(array, factor):
        return array * factor, None

    with Transfers(), pytest.warns(UserWarning, match=advice) as said:
        for _ in range(2):
            y, _ = tensors.on_tensors(scaled, [torch.ones(3).to(device), torch.tensor(2.0)])
    assert (y.device, y.tolist(), len(said)) == (device, [2, 2, 2], 1)


def discs(radii):
    return raster.coverage(raster.circle((14, 14), radii), 28, 28).sum((1, 2))


def balls(radii):
    def depth(radius):
        return sdf.march(sdf.sphere(radius), (0, 0, 20), (0, 0, -1)).distance

    return jax.vmap(depth)(radii)


@pytest.mark.parametrize(
    "draw, slope", [(discs, lambda r: 2 * jnp.pi * r), (balls, lambda r: -r / r)]
)
def test_a_last_smaller_batch_compiles_no_renderer(torch, new_programs, draw, slope):
    def programs_for(count):
        radii = torch.linspace(4, 9, count, requires_grad=True)
        with new_programs() as seen:
            function(radii).sum().backward()
        torch.testing.assert_close(radii.grad, slope(radii.detach()), rtol=2e-3, atol=0)
        return seen

    function = ag.to_torch(draw)
    assert programs_for(6)
    assert programs_for(4) == programs_for(6) == programs_for(1) == []
    if draw is balls:  # a size that stays gets its own code
        assert any(programs_for(1) for _ in range(_torch._MAX_PADDED))


@pytest.mark.parametrize("draw", [discs, balls])
def test_cuda_tensors_are_drawn_on_the_gpu_as_others_are_on_the_cpu(torch, recwarn, draw):
    if not torch.cuda.is_available() or jax.default_backend() != "gpu":
        pytest.skip("PyTorch or JAX has no GPU")
    function, found = ag.to_torch(draw), []
    for device in "cuda", "cpu":
        radii = torch.linspace(4, 9, 3, device=device, requires_grad=True)
        values = function(radii)
        values.sum().backward()
        assert values.device == radii.grad.device == radii.device
        found.append([values.detach().cpu(), radii.grad.cpu()])
    torch.testing.assert_close(*found, rtol=1e-4, atol=0)
    assert not [x for x in recwarn if "copies tensors" in str(x.message)]


def test_an_unhashable_argument_is_refused(torch):
    with pytest.raises(TypeError, match="tensors or hashable"):
        ag.to_torch(jnp.add)(torch.ones(2), jnp.ones(2))


def test_without_torch_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match="pip install torch"):
        ag.to_torch(jnp.sin)


COMPLEX = {
    "squared modulus": lambda xp, x, z: xp.abs(z) ** 2,
    "holomorphic": lambda xp, x, z: xp.exp(z) * x,
    "real through an FFT": lambda xp, x, z: xp.fft.fft(x),
    "parts": lambda xp, x, z: z.real * z.imag**2 + 1j * z.conj(),
}


@pytest.mark.parametrize("name", COMPLEX)
def test_complex_gradients_match_torch(torch, name):
    x = torch.tensor([0.5, -1.0, 2.0], requires_grad=True)
    z = torch.tensor([1 + 2j, -1j, 0.5 - 1j], requires_grad=True)
    weights = torch.tensor([2 - 1j, 1 + 3j, 1j])
    found = []
    for run, xp in (ag.to_torch(COMPLEX[name]), jnp), (COMPLEX[name], torch):
        y = run(xp, x, z.conj())  # a view, whose conjugation PyTorch only notes
        loss = (y * weights).real.sum()
        found.append([y, *torch.autograd.grad(loss, (x, z), materialize_grads=True)])
    torch.testing.assert_close(*found)
