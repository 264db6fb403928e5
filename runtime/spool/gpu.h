// The names by which the report knows what the CUDA adapter has recorded.
#pragma once

// What stands for the file of a region that ran on a device.
#define TARE_KERNEL_FILE "CUDA_KERNEL"
#define TARE_COPY_FILE "CUDA_COPY"

// A copy is a region, "GPU copy host to device", with a value whose name is that and this.
#define TARE_BYTES_SUFFIX " (bytes)"

// A stream's location is named as Score-P does it: "CUDA[device:stream]".
#define TARE_STREAM_PREFIX "CUDA["
