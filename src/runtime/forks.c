#include "runtime/forks.h"

#include <dlfcn.h>

static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local int depth;
static unsigned generation;  // changes only while the process has one thread

// OpenMP 5's omp_pause_resource_all. It is looked up, since the libgomp that an older PyTorch brings lacks
// it.
enum { SOFT_PAUSE = 1 };
static int (*pause_openmp)(int kind);
static _Thread_local bool has_let_threads_go, has_lost_threads;

void forks_hold_off(void) {
  if (depth++ == 0) pthread_rwlock_rdlock(&gate);
}

void forks_allow(void) {
  if (--depth == 0) pthread_rwlock_unlock(&gate);
}

unsigned forks_generation(void) { return generation; }

bool forks_have_taken_threads(void) { return has_lost_threads; }

void rwlock_init_preferring_writers(pthread_rwlock_t *lock) {
  pthread_rwlockattr_t attributes;
  pthread_rwlockattr_init(&attributes);
  pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
  pthread_rwlock_init(lock, &attributes);
  pthread_rwlockattr_destroy(&attributes);
}

// A thread that holds forks off can only fork from a signal handler, and must not wait for itself.
static void before_fork(void) {
  if (!depth) pthread_rwlock_wrlock(&gate);
  // libgomp hangs in a child that waits for its parent's threads, even to let them go.
  has_let_threads_go = !has_lost_threads && pause_openmp && pause_openmp(SOFT_PAUSE) == 0;
}

static void in_parent(void) {
  if (!depth) pthread_rwlock_unlock(&gate);
}

// The gate may count threads that the child does not have.
static void in_child(void) {
  generation++;
  has_lost_threads = !has_let_threads_go;
  if (!depth) rwlock_init_preferring_writers(&gate);
}

// A process may hold several OpenMP libraries, and only the one that runs our teams will do.
static void *openmp_function(const char *name) {
  void *found = dlsym(RTLD_DEFAULT, name), *used = dlsym(RTLD_DEFAULT, "omp_get_num_threads");
  Dl_info its, ours;
  return found && used && dladdr(found, &its) && dladdr(used, &ours) && its.dli_fbase == ours.dli_fbase
             ? found
             : NULL;
}

__attribute__((constructor)) static void watch_for_forks(void) {
  *(void **)&pause_openmp = openmp_function("omp_pause_resource_all");
  pthread_atfork(before_fork, in_parent, in_child);
}
