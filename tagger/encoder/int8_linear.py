"""A linear layer in 8-bit integers, which is about twice as fast as float32 on an x86 CPU.

Each token has its own scale and integer sums are exact, so the output for a token depends on
neither the other tokens of its batch nor the number of threads.
"""

import platform

import torch

# Without VNNI instructions, two products are summed in 16 bits: 2 * 255 * 63 does not saturate.
_MAX_WEIGHT = 63
_MAX_INPUT = 127
_ZERO_POINT = 128
_MIN_SCALE = 1e-12


def supports_int8() -> bool:
    """Return whether this CPU and this build of torch have the integer kernel."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return is_x86 and torch.backends.mkldnn.is_available()


class Int8Linear(torch.nn.Module):
    """Approximates y = W x + b as (W s) ((x - m) / s) + (W m + b), with both factors quantized.

    A few input channels of a transformer are far larger than the rest. Their mean m is removed,
    and s, the square root of their deviation, moves half of their range into the weights.
    """

    def __init__(self, linear: torch.nn.Linear, sample_inputs: torch.Tensor) -> None:
        """`sample_inputs` is [tokens, input channels]: typical inputs of `linear`."""
        super().__init__()
        deviations, means = torch.std_mean(sample_inputs, dim=0)
        channel_scales = deviations.clamp(min=deviations.median() + _MIN_SCALE).sqrt()
        self._input_factors = 1 / channel_scales
        self._input_shifts = -means / channel_scales
        self._bias = linear(means)

        weights = linear.weight * channel_scales
        self._weight_scales = _compute_row_scales(weights, _MAX_WEIGHT).flatten()
        integers = weights.div_(self._weight_scales[:, None]).round_().to(torch.int8)
        self._packed_weights = torch.ops.onednn.qlinear_prepack(integers, None)
        self._weight_zero_points = torch.zeros(len(integers), dtype=torch.int64)
        self._rounding_offset = torch.tensor(_ZERO_POINT + 0.5)  # the cast to uint8 truncates

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """Map [..., input channels] to [..., output channels]."""
        rows = torch.addcmul(self._input_shifts, inputs.flatten(end_dim=-2), self._input_factors)
        row_scales = _compute_row_scales(rows, _MAX_INPUT)
        integers = rows.div_(row_scales).add_(self._rounding_offset).to(torch.uint8)
        outputs = torch.ops.onednn.qlinear_pointwise(
            integers,
            x_scale=1.0,
            x_zero_point=_ZERO_POINT,
            qw=self._packed_weights,
            w_scale=self._weight_scales,
            w_zero_point=self._weight_zero_points,
            bias=None,
            output_scale=1.0,
            output_zero_point=0,
            output_dtype=torch.float32,
            post_op_name="none",
            post_op_args=[],
            post_op_algorithm="",
        )
        return outputs.mul_(row_scales).add_(self._bias).unflatten(0, inputs.shape[:-1])


def _compute_row_scales(matrix: torch.Tensor, max_integer: int) -> torch.Tensor:
    """Return the [rows, 1] divisors that bring each row's largest magnitude to `max_integer`."""
    return matrix.abs().amax(dim=1, keepdim=True).clamp_(min=_MIN_SCALE).div_(max_integer)
