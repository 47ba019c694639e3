"""Scratch memory for the CPU's kernels, which may run on a thread stack as small as 64 KiB.

A function that calls `allocate_scratch` holds one *frame* of heap memory from its entry to its return, normal or by an
exception. Each thread has a pool of frames in thread-local storage, which the C library frees at thread exit. If all
are in use, as when a signal handler or a user's engine draws inside a kernel, a frame is allocated for the one call.
"""

import ctypes
import functools
import sys
from typing import cast

from llvmlite import binding, ir
from numba import types
from numba.core.codegen import CodeLibrary
from numba.core.registry import cpu_target

from samebits.jit.decorators import IntrinsicDefinition, NumbaType, intrinsic
from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues, Signature, TargetContext, TypingContext, cgutils

FRAME_SIZE = 384 << 10
_POOL_FRAME_COUNT = 4
_ALIGNMENT = 64
_FRAME_STRIDE = FRAME_SIZE + 2 * _ALIGNMENT

# The word before a frame is 0 if it is free, 1 if it is in use, or otherwise the allocation to free on release.
# `noalias` tells LLVM that a frame overlaps no argument, as it knows of stack memory. Inlining would lose that.
_FRAME_FUNCTIONS = f"""
@samebits_pool_key = external global i64
declare ptr @samebits_get_thread_local(i64)
declare void @samebits_set_thread_local(i64, ptr)
declare ptr @samebits_calloc(i64, i64)
declare void @samebits_free(ptr)

define internal ptr @samebits_align_frame(ptr %allocation) alwaysinline {{
  %padded = getelementptr i8, ptr %allocation, i64 {2 * _ALIGNMENT - 1}
  %frame = call ptr @llvm.ptrmask.p0.i64(ptr %padded, i64 -{_ALIGNMENT})
  ret ptr %frame
}}

define noalias ptr @samebits_acquire_frame() noinline {{
entry:
  %key = load i64, ptr @samebits_pool_key
  %existing_pool = call ptr @samebits_get_thread_local(i64 %key)
  %has_pool = icmp ne ptr %existing_pool, null
  br i1 %has_pool, label %probe, label %create_pool
create_pool:
  %new_pool = call ptr @samebits_calloc(i64 {_POOL_FRAME_COUNT}, i64 {_FRAME_STRIDE})
  call void @samebits_set_thread_local(i64 %key, ptr %new_pool)
  %is_created = icmp ne ptr %new_pool, null
  br i1 %is_created, label %probe, label %fail
probe:
  %slot = phi ptr [%existing_pool, %entry], [%new_pool, %create_pool], [%next_slot, %advance]
  %index = phi i64 [0, %entry], [0, %create_pool], [%next_index, %advance]
  %pool_frame = call ptr @samebits_align_frame(ptr %slot)
  %pool_header = getelementptr i64, ptr %pool_frame, i64 -1
  %status = load i64, ptr %pool_header
  %is_free = icmp eq i64 %status, 0
  br i1 %is_free, label %use_pool_frame, label %advance
use_pool_frame:
  store i64 1, ptr %pool_header
  ret ptr %pool_frame
advance:
  %next_slot = getelementptr i8, ptr %slot, i64 {_FRAME_STRIDE}
  %next_index = add i64 %index, 1
  %has_next = icmp ult i64 %next_index, {_POOL_FRAME_COUNT}
  br i1 %has_next, label %probe, label %allocate
allocate:
  %allocation = call ptr @samebits_calloc(i64 1, i64 {_FRAME_STRIDE})
  %is_allocated = icmp ne ptr %allocation, null
  br i1 %is_allocated, label %use_allocation, label %fail
use_allocation:
  %frame = call ptr @samebits_align_frame(ptr %allocation)
  %header = getelementptr ptr, ptr %frame, i64 -1
  store ptr %allocation, ptr %header
  ret ptr %frame
fail:
  ret ptr null
}}

define void @samebits_release_frame(ptr nocapture %frame) noinline {{
  %is_null = icmp eq ptr %frame, null
  br i1 %is_null, label %exit, label %release
release:
  %header = getelementptr ptr, ptr %frame, i64 -1
  %status = load ptr, ptr %header
  store volatile ptr null, ptr %header
  %is_pooled = icmp eq ptr %status, inttoptr (i64 1 to ptr)
  br i1 %is_pooled, label %exit, label %free
free:
  call void @samebits_free(ptr %status)
  br label %exit
exit:
  ret void
}}
"""


def _register_symbols() -> None:
    """Create the thread-local key of the pools, and define the symbols that `_FRAME_FUNCTIONS` declares."""
    libc = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    libc.calloc.argtypes, libc.calloc.restype = [ctypes.c_size_t] * 2, ctypes.c_void_p
    key = ctypes.c_uint64.from_address(libc.calloc(1, 8))  # never freed, since kernels may run during finalization
    if sys.platform == "win32":
        kernel32 = ctypes.WinDLL("kernel32")
        get_value, set_value = kernel32.FlsGetValue, kernel32.FlsSetValue
        key.value = index = kernel32.FlsAlloc(libc.free)
        has_failed = index == -1
    else:
        get_value, set_value = libc.pthread_getspecific, libc.pthread_setspecific
        has_failed = libc.pthread_key_create(ctypes.byref(key), libc.free) != 0
    if has_failed:
        raise OSError("cannot create a thread-local storage key for scratch memory")
    binding.add_symbol("samebits_pool_key", ctypes.addressof(key))
    functions = {"get_thread_local": get_value, "set_thread_local": set_value, "calloc": libc.calloc, "free": libc.free}
    for name, function in functions.items():
        binding.add_symbol(f"samebits_{name}", ctypes.cast(function, ctypes.c_void_p).value)


_register_symbols()


@functools.cache
def _compile_frame_functions() -> CodeLibrary:
    codegen, module = cpu_target.target_context.codegen(), binding.parse_assembly(_FRAME_FUNCTIONS)
    module.triple, module.data_layout = binding.get_process_triple(), str(codegen.target_data)
    library = codegen.create_library("samebits_scratch")
    library.add_llvm_module(module)
    return library


class _Frame:
    """The frame of the function that `builder` is emitting. Creating it emits the acquisition and every release."""

    def __init__(self, context: TargetContext, builder: IRBuilder) -> None:
        context.add_linking_libs([_compile_frame_functions()])
        acquire = ir.Function(builder.module, ir.FunctionType(cgutils.voidptr_t, []), "samebits_acquire_frame")
        acquire.return_value.add_attribute("noalias")
        acquire.return_value.attributes.align = _ALIGNMENT
        release = ir.Function(
            builder.module, ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t]), "samebits_release_frame"
        )
        with builder.goto_entry_block():
            self.start, self.used_size = builder.call(acquire, []), 0
        # Numba raises an exception by returning a status, so the `ret` instructions are a function's only exits.
        for block in builder.function.blocks:
            if isinstance(block.terminator, ir.Ret):
                with builder.goto_block(block):
                    builder.call(release, [self.start])
        emit_return = builder.ret

        def release_and_return(status: LlvmValue) -> LlvmValue:
            builder.call(release, [self.start])
            return emit_return(status)

        builder.ret = release_and_return


def emit_scratch_allocation(context: TargetContext, builder: IRBuilder, item_type: NumbaType, count: int) -> LlvmValue:
    """Emit `allocate_scratch` for `count` items of `item_type`, and return the pointer."""
    if not hasattr(builder, "scratch_frame"):
        builder.scratch_frame = _Frame(context, builder)
    frame, llvm_type = cast(_Frame, builder.scratch_frame), context.get_data_type(item_type)
    offset = frame.used_size
    frame.used_size += -(-count * context.get_abi_sizeof(llvm_type) // _ALIGNMENT) * _ALIGNMENT
    if frame.used_size > FRAME_SIZE:
        raise ValueError(f"expected at most {FRAME_SIZE} bytes of scratch in a function, got size={frame.used_size}")
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, frame.start)):
        context.call_conv.return_user_exc(builder, MemoryError, ("cannot allocate scratch memory",))
    return builder.bitcast(cgutils.gep_inbounds(builder, frame.start, offset), llvm_type.as_pointer())


@intrinsic
def allocate_scratch(
    typing_context: TypingContext, prototype: NumbaType, count: NumbaType
) -> IntrinsicDefinition | None:
    """Return a pointer to a constant `count` of uninitialized values of the type of `prototype`.

    Each call site has one buffer, which is valid until the calling function returns.
    """
    if not isinstance(count, types.IntegerLiteral):
        return None
    item_type = types.unliteral(prototype)

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, arguments: LlvmValues) -> LlvmValue:
        return emit_scratch_allocation(context, builder, item_type, count.literal_value)

    return types.CPointer(item_type)(prototype, count), codegen
