// Repeats a task gently: one run at a time, less often when it is slow, and never while hidden.

const LEAST_PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 15_000;
const REST = 10; // times the last run's length, so a tab takes about a tenth of one core

/** Start `task`, which returns false to stop the repeats. The result runs it again at once. */
export function poll(task, rest = REST) {
  let timer;
  let running = false;
  let wanted = false;

  async function run() {
    clearTimeout(timer);
    wanted = true;
    if (running || document.hidden) return;
    [running, wanted] = [true, false];
    const started = performance.now();
    let again = true;
    try {
      again = await task();
    } finally {
      running = false;
      const pause = Math.min(rest * (performance.now() - started), LONGEST_PAUSE_MS);
      if (wanted || again) timer = setTimeout(run, wanted ? 0 : Math.max(pause, LEAST_PAUSE_MS));
    }
  }

  document.addEventListener("visibilitychange", run);
  run();
  return run;
}
