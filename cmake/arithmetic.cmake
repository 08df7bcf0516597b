# How the library's arithmetic is compiled, on any processor.
function(set_arithmetic_options target)
    # Neither errno nor C's rules for infinite complex products are used, and both cost a call.
    target_compile_options(${target} PRIVATE
        -fno-math-errno $<$<CXX_COMPILER_ID:GNU>:-fcx-fortran-rules>)
    # Highway is kept to NEON, which every such processor has. Scalable vectors have no operators
    # and cannot be members. Choosing at run time, which the first macro turns off, would add the
    # AES extension to the kernels but not to their types' implicit constructors.
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)")
        target_compile_definitions(${target} PUBLIC TOOLCHAIN_MISS_SYS_AUXV_H
            "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
    endif()
endfunction()
