"""y = x * scale + shift, with a scale for each channel, in the TBE DSL."""

from tbe.common.utils import para_check

from tbe import dsl, tvm


def check_supported(x, scale, y, shift=0.0, kernel_name="scale_shift"):
    return x["ori_shape"][1] <= 4096, "at most 4096 channels"


@para_check.check_input_type(dict, dict, dict, float, str)
def scale_shift(x, scale, y, shift=0.0, kernel_name="scale_shift"):
    para_check.check_format(x["format"], ["NC1HWC0"])
    data = tvm.placeholder(x["shape"], name="x", dtype=x["dtype"])
    factors = tvm.placeholder(scale["shape"], name="scale", dtype=x["dtype"])
    result = dsl.vadds(dsl.vmul(data, dsl.broadcast(factors, data.shape)), shift)
    with tvm.target.cce():
        schedule = dsl.auto_schedule(result)
    dsl.build(schedule, {"name": kernel_name, "tensor_list": [data, factors, result]})
