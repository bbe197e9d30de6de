wgquant-profile 1
device llvmpipe-llvm-23-1-1-256-bits_vulkan_subgroups_32k
kernels v659a613b5e2fbf37
shape k=f16 v=f16 dk=32 dv=32 heads=4 kv_heads=1 queries=1 sequences=1
keys 0 kernel=vec q=1 heads=4 ne=16 value_ne=8 threads=32 tile=128 workgroups=64
keys 1024 kernel=vec q=1 heads=4 ne=16 value_ne=8 threads=32 tile=128 workgroups=88
shape k=q8_0 v=q8_0 dk=32 dv=32 heads=4 kv_heads=1 queries=1 sequences=1
keys 0 builtin
keys 1024 kernel=vec q=1 heads=4 ne=8 value_ne=8 threads=128 tile=256 workgroups=1
end
