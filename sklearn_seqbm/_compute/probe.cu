// Needs what the real kernels need: a warp's shuffles, and atomic addition of doubles.
KERNEL add_up(const float* values, double* total) {
    const float sum = warp_sum(values[threadIdx.x]);
    if (threadIdx.x == 0) atomicAdd(total, (double)sum);
}
