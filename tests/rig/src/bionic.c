// What an Android program needs of bionic and glibc does not give, or gives with other numbers or sizes. It is built as
// libc.so, with the symbol version LIBC, so a library that was built for glibc still finds glibc's own functions.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *glibc(const char *name) { return dlsym(RTLD_NEXT, name); }
#define GLIBC(name) ((__typeof__(&name))glibc(#name))

int *__errno(void) { return &errno; }

int __system_property_get(const char *name, char *value) {
  (void)name;
  return *value = 0;
}

void __libc_init(intptr_t *stack, void *unused, int (*main)(int, char **, char **), void *lists) {
  (void)unused, (void)lists;
  exit(main((int)stack[0], (char **)stack + 1, environ));
}

// glibc's own gives a pointer.
int bionic_strerror_r(int number, char *text, size_t size) __asm__("strerror_r");
int bionic_strerror_r(int number, char *text, size_t size) {
  snprintf(text, size, "%s", strerror(number));
  return 0;
}

long sysconf(int name) {
  switch (name) {
    case 0x06: return GLIBC(sysconf)(_SC_CLK_TCK);
    case 0x27:
    case 0x28: return GLIBC(sysconf)(_SC_PAGESIZE);
    case 0x60: return GLIBC(sysconf)(_SC_NPROCESSORS_CONF);
    case 0x61: return GLIBC(sysconf)(_SC_NPROCESSORS_ONLN);
    default: errno = EINVAL; return -1;
  }
}

// Bionic's attributes of a thread are smaller than glibc's on Arm, so threads get the default ones.
int pthread_attr_init(pthread_attr_t *attributes) { return (void)attributes, 0; }
int pthread_attr_destroy(pthread_attr_t *attributes) { return (void)attributes, 0; }
int pthread_attr_setstacksize(pthread_attr_t *attributes, size_t size) { return (void)attributes, (void)size, 0; }
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
  (void)attributes;
  return GLIBC(pthread_create)(thread, NULL, run, argument);
}
