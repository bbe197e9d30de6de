wgquant-profile 1
device nvidia-h100-80gb-hbm3_vulkan_matrices_48k
kernels v0123456789abcdef
shape k=q4_0 v=k dk=576 dv=512 heads=16 kv_heads=1 queries=4 sequences=2
keys 4096 kernel=matrix q=1 heads=16 ne=4 value_ne=1 threads=128 tile=32 workgroups=264
shape k=q8_0 v=f16 dk=128 dv=128 heads=32 kv_heads=8 queries=1 sequences=1
keys all kernel=vec q=1 heads=4 ne=8 value_ne=4 threads=128 tile=256 workgroups=528
keys 0 builtin
keys 1024 untuned
end
