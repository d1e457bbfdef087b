"""Keeps GPU 0 busy for a share of every 20 ms, through the driver alone.

Usage: steady_load.py SECONDS SHARE. With 0 seconds it only starts CUDA.
"""

import ctypes
import sys
import time
from typing import Any, NoReturn

CANNOT = 77
PERIOD_S = 0.02
HELD_BYTES = 1 << 30

SPIN = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry spin(.param .u64 ns) {
    .reg .u64 length, end, now;
    .reg .pred is_early;
    ld.param.u64 length, [ns];
    mov.u64 now, %globaltimer;
    add.u64 end, now, length;
again:
    mov.u64 now, %globaltimer;
    setp.lt.u64 is_early, now, end;
    @is_early bra again;
    ret;
}
"""


def give_up(reason: str) -> NoReturn:
    print(f"CUDA cannot run a kernel here: {reason}")
    sys.exit(CANNOT)


def call(name: str, *arguments: Any) -> None:
    try:
        error = getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)
    except OSError:
        give_up("libcuda.so.1 is missing")
    except AttributeError:
        give_up(f"libcuda.so.1 lacks {name}")
    if error:
        give_up(f"{name} fails with error {error}")


def load(seconds: float, share: float) -> None:
    context, module, kernel, memory = (ctypes.c_void_p() for _ in range(4))
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", ctypes.byref(module), SPIN)
    call("cuModuleGetFunction", ctypes.byref(kernel), module, b"spin")
    call("cuMemAlloc_v2", ctypes.byref(memory), ctypes.c_size_t(HELD_BYTES))
    length_ns = ctypes.c_uint64(int(share * PERIOD_S * 1e9))
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(length_ns))
    print("ready", flush=True)
    start = time.monotonic()
    for period in range(1, int(seconds / PERIOD_S) + 1):
        call("cuLaunchKernel", kernel, 1, 1, 1, 32, 1, 1, 0, None, arguments, None)
        time.sleep(max(0, start + period * PERIOD_S - time.monotonic()))
    call("cuCtxSynchronize")


if __name__ == "__main__":
    call("cuInit", 0)
    if float(sys.argv[1]) > 0:
        load(float(sys.argv[1]), float(sys.argv[2]))
