"""Linear layers in 8-bit integers, which an x86 processor multiplies twice as fast as floats."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

# AVX2 adds two products in 16 bits, and clips the sum: 2 x 255 x 63 still fits.
_MOST_WEIGHT = 63
_STEPS = 254  # an input has 256 levels, and moving them so that one is zero takes a step


def supports_int8(device: torch.device) -> bool:
    avx2 = bool(torch.cpu.get_capabilities().get("avx2"))
    # PyTorch promises these operators to its own compiler only, so a later release may lack them.
    built = torch.backends.mkldnn.is_available() and hasattr(torch.ops.onednn, "qlinear_pointwise")
    return device.type == "cpu" and avx2 and built


class Int8Linear(nn.Module):
    """Each output has its own scale for the weights, and each token its own for the inputs.

    One scale for all tokens, as `torch.ao.quantization` has it, would be set by a few large ones,
    and would make a picture's features depend on the others in its batch.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight, self.bias = linear.weight.detach(), linear.bias.detach().clone()
        self.scales = weight.abs().amax(1).clamp(min=1e-12) / _MOST_WEIGHT
        whole = (weight / self.scales[:, None]).round_()
        self.sums = whole.sum(1) * self.scales
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)
        # oneDNN's operators are those that torch.compile calls in a quantized model.
        self.packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)

    def forward(self, x: Float[Tensor, "*tokens inputs"]) -> Float[Tensor, "*tokens outputs"]:
        least, most = x.amin(-1, keepdim=True), x.amax(-1, keepdim=True)
        step = (most - least).clamp(min=1e-6) / _STEPS
        # Zero must be a level: GELU gives so many near it that their errors would add up.
        low = (least / step).floor() * step
        levels = (x - low).div_(step).round_().to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            levels, x_scale=1.0, x_zero_point=0,
            qw=self.packed, w_scale=self.scales, w_zero_point=self.zero_points, bias=None,
            output_scale=1.0, output_zero_point=0, output_dtype=torch.float32,
            post_op_name="none", post_op_args=[], post_op_algorithm="",
        )  # fmt: skip
        # x = step * levels + low, so x W = step * (levels W) + low * (the sum of W).
        return product.mul_(step).addcmul_(low, self.sums).add_(self.bias)


def quantize(network: nn.Module) -> None:
    """Puts an Int8Linear in the place of each linear layer."""
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Linear):
            network.set_submodule(name, Int8Linear(layer))
        elif isinstance(layer, nn.GELU):  # its tanh form is slower, and alike within a step
            layer.approximate = "none"
