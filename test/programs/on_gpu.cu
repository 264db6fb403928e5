// Work of known size for a real GPU. Usage: on_gpu SCENE [COUNT]. It prints its own timers as "name seconds".
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>
#ifdef WITH_MPI
#include <mpi.h>
#endif

#define STEP extern "C" __attribute__((noinline)) void

static int count;

static double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

static __device__ unsigned long long device_time() {
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

__global__ void spin(int microseconds) {
    for (const auto start = device_time(); device_time() - start < 1000ull * microseconds;)
        continue;
}

extern "C" __global__ void nothing() {}

static cudaStream_t new_stream() {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    return stream;
}

// Loads the kernels, which takes long and waits for the device.
STEP warm_up() {
    spin<<<1, 1>>>(0);
    nothing<<<1, 1>>>();
    cudaDeviceSynchronize();
}

STEP copy() {
    enum { SIZE = 1 << 26 };
    char *host, *first, *second;
    cudaMallocHost(&host, SIZE);
    cudaMalloc(&first, SIZE);
    cudaMalloc(&second, SIZE);
    cudaMemcpy(first, host, SIZE, cudaMemcpyHostToDevice);
    cudaMemset(second, 1, 1000);
    cudaMemcpy(second, first, SIZE / 2, cudaMemcpyDeviceToDevice);
    cudaMemcpyAsync(host, second, SIZE / 4, cudaMemcpyDeviceToHost);
    cudaDeviceSynchronize();
}

STEP overlap() {
    const cudaStream_t first = new_stream(), second = new_stream();
    const double start = now();
    for (int i = 0; i < 3; i++)
        spin<<<1, 1, 0, first>>>(20000);
    spin<<<1, 1, 0, second>>>(30000);
    cudaDeviceSynchronize();
    printf("overlap %g\n", now() - start);
}

STEP basics() {
    warm_up();
    copy();
    overlap();
}

STEP graph() {
    const cudaStream_t stream = new_stream();
    cudaGraph_t captured;
    cudaGraphExec_t runnable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 3; i++)
        spin<<<1, 1, 0, stream>>>(2000);
    cudaStreamEndCapture(stream, &captured);
    cudaGraphInstantiate(&runnable, captured);
    cudaDeviceSynchronize();
    cudaMemcpy(&count, &count, 0, cudaMemcpyDefault);
    for (int i = 0; i < 10; i++) {
        cudaGraphLaunch(runnable, stream);
        cudaStreamSynchronize(stream);
    }
}

STEP share(cudaStream_t stream) {
    for (int i = 0; i < count; i++)
        spin<<<1, 1, 0, stream>>>(5);
    cudaStreamSynchronize(stream);
}

// Two threads share a stream, and two have their own.
STEP threads() {
    const cudaStream_t shared = new_stream();
    std::vector<std::thread> all;
    for (cudaStream_t stream : {shared, shared, new_stream(), cudaStreamPerThread})
        all.emplace_back(share, stream);
    for (auto &thread : all)
        thread.join();
}

STEP many_streams() {
    for (int i = 0; i < count; i++) {
        const cudaStream_t stream = new_stream();
        nothing<<<1, 1, 0, stream>>>();
        cudaStreamSynchronize(stream);
        cudaStreamDestroy(stream);
    }
}

STEP reset() {
    for (int i = 0; i < 2; i++) {
        spin<<<1, 1>>>(10000);
        cudaDeviceReset();
    }
}

STEP forked() {
    spin<<<1, 1>>>(10000);
    if (fork() == 0)
        exit(0);
    wait(nullptr);
    spin<<<1, 1>>>(10000);
    cudaDeviceSynchronize();
}

STEP unfinished() {
    warm_up();
    spin<<<1, 1>>>(300000);
}

STEP killed() {
    share(nullptr);
    sleep(2);
    raise(SIGKILL);
}

STEP flood() {
    warm_up();
    const double start = now();
    for (int i = 0; i < count; i++)
        nothing<<<1, 1>>>();
    cudaDeviceSynchronize();
    printf("flood %g\n", now() - start);
}

STEP lockstep() {
    warm_up();
    const double start = now();
    for (int i = 0; i < count; i++) {
        spin<<<1, 1>>>(20);
        cudaDeviceSynchronize();
    }
    printf("lockstep %g\n", now() - start);
}

STEP polling() {
    warm_up();
    spin<<<1, 1>>>(200000);
    while (cudaStreamQuery(nullptr) == cudaErrorNotReady)
        continue;
}

// The copy is not asynchronous, since the host's memory is not pinned.
STEP pageable() {
    int *number;
    cudaMalloc(&number, sizeof *number);
    warm_up();
    spin<<<1, 1>>>(200000);
    cudaMemcpyAsync(&count, number, sizeof count, cudaMemcpyDeviceToHost);
    cudaDeviceSynchronize();
}

// The next two work only if nothing has started CUDA yet.
STEP hidden() {
    setenv("CUDA_VISIBLE_DEVICES", "", true);
    exit(cudaGetDeviceCount(&count) != cudaErrorNoDevice);
}

STEP forked_first() {
    int status = 0;
    if (fork() == 0 || (wait(&status), status == 0))
        basics();
    else
        exit(1);
}

int main(int word_count, char **words) {
#define SCENE(name) {#name, name}
    const std::map<std::string, void (*)()> scenes = {
        SCENE(basics),  SCENE(graph),      SCENE(threads), SCENE(many_streams), SCENE(reset),
        SCENE(forked),  SCENE(unfinished), SCENE(killed),  SCENE(flood),        SCENE(lockstep),
        SCENE(polling), SCENE(pageable),   SCENE(hidden),  SCENE(forked_first)};
#ifdef WITH_MPI
    MPI_Init(nullptr, nullptr);
#endif
    count = word_count > 2 ? atoi(words[2]) : 0;
    scenes.at(words[1])();
    const cudaError_t error = cudaGetLastError();
    if (error != cudaSuccess)
        fprintf(stderr, "on_gpu: %s\n", cudaGetErrorString(error));
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return error != cudaSuccess;
}
