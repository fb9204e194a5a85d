"""The stand-in for DiffVG, against closed forms of DiffVG's conventions."""

import copy
import math
import os

import numpy as np
import pytest

torch = pytest.importorskip("torch")
from arraygfx import pydiffvg  # noqa: E402
from arraygfx.pydiffvg import Circle, Ellipse, FilterType, Path, Polygon, Rect, ShapeGroup  # noqa: E402

SIDE = 32
serialize = pydiffvg.RenderFunction.serialize_scene
Y, X = np.mgrid[:SIDE, :SIDE] + 0.5


def t(*values):
    return torch.tensor(values if len(values) > 1 else values[0], dtype=torch.float32)


def free(*values):
    return t(*values).requires_grad_()


def group(ids, fill=None, **options):
    return ShapeGroup(torch.tensor(ids), fill, **options)


def render(shapes, groups, *, size=(SIDE, SIDE), samples=2, background=None, **options):
    args = serialize(SIDE, SIDE, shapes, groups, **options)
    return pydiffvg.RenderFunction.apply(*size, samples, samples, 0, background, *args)


def close(found, expected, atol=1e-4, rtol=0.0):
    np.testing.assert_allclose(torch.as_tensor(found).detach().cpu(), expected, rtol, atol)


WHITE = t(1, 1, 1, 1)


def test_a_pixel_is_the_mean_of_straight_colours_with_black_outside():
    color, low = free(0.2, 0.4, 0.8, 0.5), free(4.25, 4)
    image = render([Rect(low, t(20, 12))], [group([0], color)])
    assert image.shape == (SIDE, SIDE, 4) and image.dtype == torch.float32
    close(image[8, 3:6], np.outer([0, 0.75, 1], [0.2, 0.4, 0.8, 0.5]))
    image[..., :3].sum().backward()
    close(color.grad, [126, 126, 126, 0], atol=1e-2)
    close(low.grad, [-8 * 1.4, -15.75 * 1.4], rtol=0.04)  # the top lies along a pixel's border


def test_groups_are_painted_in_order_and_a_fill_covers_its_own_stroke():
    red, green, blue = t(1, 0, 0, 1), t(0, 1, 0, 1), t(0, 0, 1, 0.5)
    shapes = [Rect(t(4, 4), t(20, 20), t(2)), Circle(t(5), t(20, 20)), Rect(t(20, 20), t(30, 30))]
    image = render(shapes, [group([0], red, stroke_color=green), group([1], blue), group([2], red)])
    close(image[10, 1:6], [(0, 0, 0, 0), green, green, red, red])
    close(image[[18, 21, 18], [18, 21, 23]], [(0.5, 0, 0.5, 1), red, blue])


def test_areas_and_their_gradients():
    radius, radii, half = free(-5), free(6, 3), free(1.5)
    ends, corners = free([4, 26], [19, 26]), free([2, 14], [10, 14], [2, 20])
    shapes = [
        Circle(radius, t(7, 7)),
        Ellipse(radii, t(22, 7)),
        Path(torch.tensor([0]), ends, False, half),
        Polygon(corners, True),
    ]
    groups = [group([0, 1], WHITE), group([2], stroke_color=WHITE), group([3], WHITE)]
    (area := render(shapes, groups)[..., 3].sum()).backward()
    close(area, math.pi * (25 + 18 + 1.5**2) + 15 * 3 + 24, rtol=1e-3)
    close(radius.grad, -10 * math.pi, rtol=1e-3)
    close(radii.grad, [3 * math.pi, 6 * math.pi], rtol=1e-3)
    close(half.grad, 30 + 3 * math.pi, rtol=1e-2)
    close(ends.grad, [[-3, 0], [3, 0]], atol=0.02)
    close(corners.grad, [[-3, -4], [3, 0], [0, 4]], atol=0.02)
    assert shapes[0].stroke_width.grad is None


def test_even_odd_is_the_default_and_a_group_is_stroked_once_with_each_shapes_width():
    shapes = [Rect(t(4, 4), t(28, 28), t(1)), Circle(t(8), t(16, 16), t(3))]
    assert render(shapes, [group([0, 1], WHITE)])[16, 16, 3] == 0
    assert render(shapes, [group([0, 1], WHITE, use_even_odd_rule=False)])[16, 16, 3] == 1
    shapes[1].center = t(14, 16)
    image = render(shapes, [group([0, 1], stroke_color=t(1, 1, 1, 0.5))])
    close(image[16, [1, 4, 7, 10, 27, 29], 3], [0, 0.5, 0.5, 0, 0.5, 0])


def test_a_width_for_each_point():
    line = Path(torch.tensor([0]), t([4, 16], [28, 16]), False, t(1, 3))
    heights = render([line], [group([0], stroke_color=WHITE)])[..., 3].sum(0)
    close(heights[8:24], 2 + (X[0, 8:24] - 4) / 6, rtol=0.01)


def test_the_matrix_scales_strokes_and_the_canvas_is_stretched_to_the_image():
    matrix = free([4, 0, 12], [0, 2, 4], [0, 0, 2])
    line = Polygon(t([2, 10], [8, 10]), False, t(2))
    groups = [group([0], stroke_color=WHITE, shape_to_canvas=matrix)]
    (area := render([line], groups, size=(64, 16))[..., 3].sum()).backward()
    close(area, own := 2 * (24 + 4 * math.pi), rtol=2e-3)
    close(matrix.grad.diagonal(), [own / 4, own / 2, -own], rtol=1e-2)


@pytest.mark.parametrize(("first", "last"), [(0.2, 1), (-0.5, 1.5)])
def test_gradients_are_in_canvas_units_and_radial_ones_are_ellipses(first, last):
    stops = t([0, 0, 0, 1], [1, 0.5, 0, 0.5])
    linear = pydiffvg.LinearGradient(t(4, 8), t(24, 18), t(first, last), stops)
    radial = pydiffvg.RadialGradient(t(16, 14), t(12, 6), t(first, last), stops)
    line = Polygon(t([0, 0], [9, 9]), False, t(99))
    turned = t([1, -2, 5], [2, 1, -3], [0, 0, 1])
    along = (20 * (X - 4) + 10 * (Y - 8)) / 500, np.hypot((X - 16) / 12, (Y - 14) / 6)
    for paint, position in zip((linear, radial), along, strict=True):
        with torch.autocast("cpu"):  # which must not round the scene
            image = render([line], [group([0], stroke_color=paint, shape_to_canvas=turned)])
        share = np.clip((position - first) / (last - first), 0, 1)[..., None]
        close(image, (0, 0, 0, 1) + share * (1, 0.5, 0, -0.5))


def test_colours_out_of_range_are_not_clipped_and_alpha_keeps_its_gradient():
    color = free(1.5, -0.5, 0.5, 1.2)
    (pixel := render([Rect(t(0, 0), t(9, 9))], [group([0], color)])[4, 4]).sum().backward()
    close(pixel, [1.5, -0.5, 0.5, 1])
    close(color.grad, [1, 1, 1, 1])


@pytest.mark.parametrize("channels", [3, 4])
def test_a_background_image(channels):
    behind = torch.full((SIDE, SIDE, channels), 0.5, requires_grad=True)
    image = render([Rect(t(0, 0), t(9, 9))], [group([0], t(1, 1, 1, 0.5))], background=behind)
    close(image[4, 4], [0.75] * 3 + [1] if channels == 3 else [1] * 3 + [0.75])
    image[20, 20, 0].backward()
    close(behind.grad[20, 20, 0], 1)


PROFILES = {
    FilterType.box: lambda x: (x + 1) / 2,
    FilterType.tent: lambda x: np.where(x < 0, (1 + x) ** 2 / 2, 1 - (1 - x) ** 2 / 2),
    FilterType.parabolic: lambda x: (2 + 3 * x - x**3) / 4,
    FilterType.hann: lambda x: (x + 1) / 2 + np.sin(np.pi * x) / (2 * np.pi),
}
HALF_PLANE = [Rect(t(15.7, -9), t(99, 99))], [group([0], WHITE)]


@pytest.mark.parametrize("kind", PROFILES)
def test_an_edge_has_its_filters_profile_and_the_radius_has_a_gradient(kind):
    def profile(radius):
        return PROFILES[kind](np.clip((X - 15.7) / radius, -1, 1))

    radius = free(4)
    alpha = render(*HALF_PLANE, filter=pydiffvg.PixelFilter(kind, radius))[..., 3]
    close(alpha, profile(4), atol=0.01)
    alpha[:, 17].sum().backward()
    close(radius.grad, (profile(4.01) - profile(3.99))[:, 17].sum() / 0.02, rtol=0.05)


def test_prefiltering_scales_only_alpha_by_a_smoothstep():
    image = render(*HALF_PLANE, samples=1, use_prefiltering=True)
    share = np.clip((X - 15.7 + 1) / 2, 0, 1)
    close(image[..., 3], share**2 * (3 - 2 * share), atol=0.02)
    close(image[:, 15:, :3], 1)


def test_distances_are_negative_inside_the_nearest_filled_group():
    radius, color, sdf = free(6), free(1, 1, 1, 1), pydiffvg.OutputType.sdf
    shapes = [Circle(radius, t(10, 10)), Circle(t(3), t(26, 26))]
    groups = [group([0], color), group([1], stroke_color=WHITE)]
    disc, ring = np.hypot(X - 10, Y - 10) - 6, np.abs(np.hypot(X - 26, Y - 26) - 3)
    found = render(shapes, groups, samples=1, output_type=sdf)
    close(found[..., 0], np.where(np.abs(disc) < ring, disc, ring))
    positions = t([20, 20], [20, 40])
    found = render(
        shapes, groups[:1], size=(64, 64), samples=0, output_type=sdf, eval_positions=positions
    )
    found.sum().backward()
    close(found, [[-6], [4]])
    close(radius.grad, -2)
    close(color.grad, 0)


def test_render_grad_is_each_pixels_derivative_by_a_translation():
    args = serialize(SIDE, SIDE, *HALF_PLANE)
    found = pydiffvg.RenderFunction.render_grad(
        torch.ones(SIDE, SIDE, 4), SIDE, SIDE, 2, 2, 0, None, *args
    )
    close(found, np.stack([-4.0 * (X == 15.5), 0 * X], -1))


def test_any_tensors_work_and_changes_in_place_are_seen():
    points = torch.tensor([[2.0, 12, 2], [2, 2, 12]], dtype=torch.float64, requires_grad=True)
    shapes = [Path(torch.zeros(3), points.T, True, t([0])), Circle(torch.tensor(0), t(1, 1))]
    args = serialize(SIDE, SIDE, shapes, [group([0, 1], WHITE.double())])
    for area in (50, 200):
        image = pydiffvg.RenderFunction.apply(SIDE, SIDE, 2, 2, 0, None, *args)
        image /= 4
        image.sum().backward()
        close(image.sum(), area, atol=1e-2)
        points.data *= 2
    assert points.grad.dtype == torch.float64
    close(points.grad, 15 * np.array([[-1, 1, 0], [-1, 0, 1]]), atol=1e-2)
    assert (
        not render([], []).any() and not render(copy.deepcopy(shapes[1:]), [group([], WHITE)]).any()
    )


def test_adding_paths_compiles_nothing(compilations):
    def step(count):
        shapes = [
            Polygon((SIDE * torch.rand(3 + i % 3, 2)).requires_grad_(), True) for i in range(count)
        ]
        render(shapes, [group([i], free(1, 0, 0, 0.5)) for i in range(count)]).sum().backward()

    torch.manual_seed(0)
    step(1)
    with compilations() as compiled:
        step(2), step(17)
    assert not compiled


def triangle(**changes):
    given = {"num_control_points": torch.tensor([0, 0, 0]), "points": torch.eye(3)[:, :2]}
    return Path(**given | {"is_closed": True, "id": "roof"} | changes)


@pytest.mark.parametrize(
    ("shape", "changes", "error", "message"),
    [
        (triangle(is_closed=False), {}, ValueError, r"shapes\[1\] \(id 'roof'\).* need 4 points"),
        (triangle(num_control_points=t([3])), {}, ValueError, r"shapes\[1\].*0, 1 or 2"),
        (triangle(stroke_width=t(1, 2)), {}, ValueError, r"stroke_width must have shape \[3\]"),
        (triangle(points=torch.eye(3)), {}, ValueError, r"points must have shape \[n, 2\]"),
        (triangle(stroke_width=t(math.nan)), {}, ValueError, r"roof'\): stroke_width holds NaN"),
        (triangle(use_distance_approx=True), {}, NotImplementedError, "use_distance_approx"),
        ("circle", {}, TypeError, r"shapes\[1\]: it must be a Circle"),
        (triangle(), {"shape_ids": t(0, 2)}, ValueError, r"shape_groups\[0\]: shape_ids has 2"),
        (triangle(), {"shape_ids": t([-1])}, ValueError, "shape_ids has -1"),
        (triangle(), {"fill_color": t(1, 1, 1)}, ValueError, r"fill_color must have shape \[4\]"),
        (triangle(), {"fill_color": "red"}, TypeError, "fill_color must be a tensor"),
        (triangle(), {"shape_to_canvas": torch.ones(3, 3)}, NotImplementedError, "perspective"),
    ],
)
def test_a_bad_scene_is_named(shape, changes, error, message):
    groups = [ShapeGroup(**{"shape_ids": t([1]), "fill_color": WHITE} | changes)]
    with pytest.raises(error, match=message):
        render([triangle(id=""), shape], groups)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": (0, 4)}, "width must be a whole number"),
        ({"samples": 0}, "num_samples_x must be"),
        ({"background": torch.ones(4, 4, 4)}, "background_image must have shape"),
        ({"eval_positions": torch.ones(1, 2)}, "eval_positions needs output_type"),
        (
            {"filter": pydiffvg.PixelFilter(FilterType.box, t(0))},
            "radius must be one number above 0",
        ),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        render(*HALF_PLANE, **options)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_gets_an_error_instead_of_hanging():
    def draw(_):
        return render([Circle(t(9), t(16, 16))], [group([0], WHITE)])

    draw(None)
    options = {"num_workers": 1, "multiprocessing_context": "fork", "timeout": 60}
    with pytest.raises(RuntimeError, match="forked after it started"):
        list(torch.utils.data.DataLoader([0], collate_fn=draw, **options))
