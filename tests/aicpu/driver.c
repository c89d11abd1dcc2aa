/* driver LIBRARY MEMORY ADDRESS: maps the file MEMORY at ADDRESS, and runs the launch block that it starts with. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The library expects these of its host. */
int vsnprintf_truncated_s(char *to, size_t max, const char *format, va_list values) {
  return vsnprintf(to, max, format, values);
}

int vsnprintf_s(char *to, size_t max, size_t count, const char *format, va_list values) {
  return vsnprintf(to, count < max ? count + 1 : max, format, values);
}

int snprintf_s(char *to, size_t max, size_t count, const char *format, ...) {
  va_list values;
  va_start(values, format);
  int length = vsnprintf_s(to, max, count, format, values);
  va_end(values);
  return length;
}

int CheckLogLevel(int module, int level) { return level >= 3; }

void DlogRecord(int module, int level, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vfprintf(stderr, format, values);
  va_end(values);
}

int main(int argc, char **argv) {
  void *library = dlopen(argv[1], RTLD_LAZY), *address = (void *)strtoull(argv[3], NULL, 10);
  if (!library) return fputs(dlerror(), stderr), 1;
  int file = open(argv[2], O_RDWR);
  if (mmap(address, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) != address)
    return fputs("cannot map the memory at its address", stderr), 1;
  uint32_t status = ((uint32_t(*)(void *))dlsym(library, "RunCpuKernel"))(address);
  if (status) fprintf(stderr, "\nRunCpuKernel returned %u\n", status);
  return status != 0;
}
