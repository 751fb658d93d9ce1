#include "phasor/runtime/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <fstream>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "absl/container/fixed_array.h"
#include "hwy/cache_control.h"
#include "phasor/graph/tensor.h"
#include "phasor/runtime/float_mode.h"

namespace phasor {
namespace {

// Waking a thread takes tens of microseconds, so it is worth waiting about that long for more work.
constexpr std::chrono::microseconds kSpinTime(100);

// False if `ready` was still false when the time ran out.
bool SpinUntil(absl::FunctionRef<bool()> ready) {
  const auto end = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 32; ++i) {
      if (ready()) return true;
      hwy::Pause();
    }
  } while (std::chrono::steady_clock::now() < end);
  return false;
}

std::atomic<int> forks = 0;
[[maybe_unused]] const int kRegistered = pthread_atfork(nullptr, nullptr, [] { ++forks; });

// How many forks lie between this process and the one that loaded the library.
int ForkDepth() { return forks.load(std::memory_order_relaxed); }

// The tightest quota of this process's cgroup and of those above it, in whole cores.
int QuotaCores() {
  int64_t cores = CPU_SETSIZE;
  const auto limit = [&](std::istream& quota_file, std::istream& period_file) {
    int64_t quota = 0;
    int64_t period = 0;
    if (quota_file >> quota && period_file >> period && quota > 0 && period > 0) {
      cores = std::min(cores, (quota + period - 1) / period);
    }
  };
  std::ifstream v1_quota("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  std::ifstream v1_period("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  limit(v1_quota, v1_period);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::string path = line.substr(3) + "/"; path.find('/') != std::string::npos;) {
      path.erase(path.rfind('/'));
      std::ifstream v2("/sys/fs/cgroup" + path + "/cpu.max");
      limit(v2, v2);
    }
  }
  return static_cast<int>(cores);
}

}  // namespace

int UsableCores() {
  // Found without a local static's lock, which a fork could leave held.
  static std::atomic<int> quota = 0;
  if (quota == 0) quota = QuotaCores();
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(cores, 1, quota.load());
}

// Each thread has a run of items of its own, so that it meets the same memory in one job after
// another, and then helps with the others' runs.
class ThreadPool::Job {
 public:
  Job(int threads, int64_t count, Work work)
      : work_(work), shares_(std::min<int64_t>(threads, count)) {
    for (int i = 0; i < this->threads(); ++i) {
      shares_[i].next.store(count * i / this->threads(), std::memory_order_relaxed);
      shares_[i].end = count * (i + 1) / this->threads();
    }
  }

  int threads() const { return static_cast<int>(shares_.size()); }

  void Join(int thread) {
    if (thread >= threads()) return;
    const ScopedFloatMode mode(mode_);
    for (int i = 0; i < threads(); ++i) {
      Share& share = shares_[(thread + i) % threads()];
      for (int64_t item; (item = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;) {
        work_(thread, item);
      }
    }
  }

 private:
  struct alignas(kAlignment) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  const Work work_;
  const FloatMode mode_ = FloatMode::Current();
  absl::FixedArray<Share, 64> shares_;
};

class ThreadPool::Workers {
 public:
  explicit Workers(int count) {
    try {
      for (int thread = 1; thread <= count; ++thread)
        threads_.emplace_back(&Workers::Serve, this, thread);
    } catch (const std::system_error&) {
      return;  // those that did start, or the caller alone, will do all the work
    }
  }

  ~Workers() {
    stopping_ = true;
    Announce();
    for (std::thread& thread : threads_) thread.join();
  }

  bool lost_in_fork() const { return fork_depth_ != ForkDepth(); }

  // Waits only for workers that have joined, and never for one to wake.
  void Run(Job& job) {
    job_ = &job;
    Announce();
    job.Join(0);
    job_ = nullptr;
    while (!SpinUntil([&] { return inside_ == 0; })) std::this_thread::yield();
  }

 private:
  void Announce() {
    ++announcements_;
    if (sleeping_ == 0) return;
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }

  void Serve(int thread) {
    for (uint64_t seen = 0;;) {
      const auto has_news = [&] { return announcements_ != seen; };
      if (!SpinUntil(has_news)) {
        std::unique_lock lock(mutex_);
        ++sleeping_;
        wake_.wait(lock, has_news);
        --sleeping_;
      }
      seen = announcements_;
      if (stopping_) return;
      ++inside_;
      if (Job* job = job_) job->Join(thread);
      --inside_;
    }
  }

  const int fork_depth_ = ForkDepth();
  std::atomic<Job*> job_ = nullptr;
  std::atomic<uint64_t> announcements_ = 0;
  std::atomic<int> inside_ = 0;
  std::atomic<int> sleeping_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> threads_;
};

ThreadPool::ThreadPool(int num_threads, HostPool host)
    : num_threads_(num_threads), host_(std::move(host)) {}

ThreadPool::~ThreadPool() {
  // The threads are not in this process, so they can be neither joined nor destroyed.
  if (workers_ != nullptr && workers_->lost_in_fork()) std::ignore = workers_.release();
}

void ThreadPool::ForEach(int64_t count, Work work) {
  Job job(num_threads_, count, work);
  if (host_) return host_(job.threads(), [&job](int thread) { job.Join(thread); });
  const int depth = ForkDepth();
  if (taken_at_depth_.exchange(depth, std::memory_order_acquire) == depth) return job.Join(0);
  if (workers_ != nullptr && workers_->lost_in_fork()) std::ignore = workers_.release();
  if (workers_ == nullptr) workers_ = std::make_unique<Workers>(num_threads_ - 1);
  workers_->Run(job);
  taken_at_depth_.store(kFree, std::memory_order_release);
}

}  // namespace phasor
