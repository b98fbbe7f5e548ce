type Dependencies = readonly unknown[];
type Effect = () => (() => void) | undefined;

interface Slot {
  value?: unknown;
  dependencies?: Dependencies;
  cleanUp?: () => void;
}

/** What one mounted component remembers, a slot for each call of a hook. */
export type Memory = Slot[];

/** What hooks ask of the renderer. */
export interface Scheduler {
  renderSoon: () => void;
  afterRender: (task: () => void) => void;
}

let current: {memory: Memory; used: number; scheduler: Scheduler} | undefined;

export function withHooks(memory: Memory, scheduler: Scheduler, render: () => unknown): unknown {
  current = {memory, used: 0, scheduler};
  try {
    return render();
  } finally {
    current = undefined;
  }
}

export function forget(memory: Memory): void {
  memory.forEach(slot => slot.cleanUp?.());
}

function rendering(): NonNullable<typeof current> {
  if (!current) {
    throw new Error('A hook was called outside a component.');
  }
  return current;
}

/** Returns the next slot, and whether its dependencies are new. */
function nextSlot(dependencies: Dependencies): [Slot, boolean] {
  const component = rendering();
  const slot = (component.memory[component.used++] ??= {});
  const changed = slot.dependencies?.some((old, i) => !Object.is(old, dependencies[i])) ?? true;
  slot.dependencies = dependencies;
  return [slot, changed];
}

function remember<T>(compute: () => T, dependencies: Dependencies): T {
  const [slot, changed] = nextSlot(dependencies);
  if (changed) {
    slot.value = compute();
  }
  return slot.value as T;
}

export const useMemo = remember;

export function useCallback<T>(callback: T, dependencies: Dependencies): T {
  return remember(() => callback, dependencies);
}

export function useRef<T>(initial: T): {current: T} {
  return remember(() => ({current: initial}), []);
}

export function useState<T>(initial: T | (() => T)): [T, (next: T | ((old: T) => T)) => void] {
  const {scheduler} = rendering();
  const state = remember(
    () => ({
      value: initial instanceof Function ? initial() : initial,
      set: (next: T | ((old: T) => T)): void => {
        state.value = next instanceof Function ? next(state.value) : next;
        scheduler.renderSoon();
      },
    }),
    [],
  );
  return [state.value, state.set];
}

export function useEffect(effect: Effect, dependencies: Dependencies): void {
  const [slot, changed] = nextSlot(dependencies);
  if (changed) {
    rendering().scheduler.afterRender(() => {
      slot.cleanUp?.();
      slot.cleanUp = effect();
    });
  }
}
