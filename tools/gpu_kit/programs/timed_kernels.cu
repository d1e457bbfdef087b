/*
 * Knows nothing of gpuwhy. Times kernels and a graph with CUDA events, and then launches alone, and
 * prints what it found as JSON, for cuda_checks.py.
 */
#include <chrono>
#include <cstdio>
#include <vector>

enum {
    KERNELS = 20,
    GRAPHS = 10,
    KERNELS_IN_GRAPH = 4,
    LAUNCHES = 100000,
    COPIED_BYTES = 1 << 20,
};

__device__ void spin(unsigned long long ns)
{
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

extern "C" __global__ void alone()
{
    spin(5000000);
}

extern "C" __global__ void in_graph()
{
    spin(1000000);
}

extern "C" __global__ void empty()
{
}

template <class Work> static double event_ns(cudaStream_t stream, int count, Work work)
{
    cudaEvent_t start, end;
    float ms = 0;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    /* The first time loads the code. */
    work();
    cudaEventRecord(start, stream);
    for (int i = 1; i < count; i++)
        work();
    cudaEventRecord(end, stream);
    cudaEventSynchronize(end);
    cudaEventElapsedTime(&ms, start, end);
    return 1e6 * ms / (count - 1);
}

static cudaGraphExec_t capture_graph(cudaStream_t stream)
{
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < KERNELS_IN_GRAPH; i++)
        in_graph<<<1, 1, 0, stream>>>();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&executable, graph, 0);
    return executable;
}

static double launch_ns(cudaStream_t stream)
{
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < LAUNCHES; i++)
        empty<<<1, 1, 0, stream>>>();
    cudaStreamSynchronize(stream);
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
               .count() /
           LAUNCHES;
}

int main()
{
    cudaStream_t stream = nullptr;
    void *memory = nullptr;
    cudaStreamCreate(&stream);
    cudaMalloc(&memory, COPIED_BYTES);
    cudaMemcpy(memory, std::vector<char>(COPIED_BYTES).data(), COPIED_BYTES,
               cudaMemcpyHostToDevice);
    const cudaGraphExec_t graph = capture_graph(stream);
    const double kernel = event_ns(stream, KERNELS, [&] { alone<<<1, 1, 0, stream>>>(); });
    const double whole = event_ns(stream, GRAPHS, [&] { cudaGraphLaunch(graph, stream); });
    const double launch = launch_ns(stream);
    const cudaError_t error = cudaGetLastError();
    if (error != cudaSuccess)
        return fprintf(stderr, "%s\n", cudaGetErrorName(error)), 1;
    printf("{\"kernels\": %d, \"kernel_ns\": %f, \"graphs\": %d, \"kernels_in_graph\": %d, "
           "\"graph_ns\": %f, \"launches\": %d, \"launch_ns\": %f, \"copied_bytes\": %d}\n",
           KERNELS, kernel, GRAPHS, KERNELS_IN_GRAPH, whole, LAUNCHES, launch, COPIED_BYTES);
}
