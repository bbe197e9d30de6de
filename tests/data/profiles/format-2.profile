wgquant-profile 2
device nvidia-h100-80gb-hbm3_vulkan_matrices_48k
operation attention
shape k=q4_0 v=k dk=576 dv=512 heads=16 kv_heads=1 queries=4 sequences=2
bucket 4096 kernel=vec q=1 heads=16 ne=4 value_ne=1 threads=128 tile=32 workgroups=264
shape k=q8_0 v=f16 dk=128 dv=128 heads=32 kv_heads=8 queries=1 sequences=1
bucket all kernel=vec q=1 heads=4 ne=8 value_ne=4 threads=128 tile=256 workgroups=528 shader=s0123456789abcdef
bucket 0 builtin shader=sfedcba9876543210
bucket 1024 untuned
operation convolution
shape channels=3 window=5x5
bucket all builtin shader=s00000000000000aa
bucket 7 stride=2 unrolled shader=s00000000000000bb
bucket 90 untuned
end
