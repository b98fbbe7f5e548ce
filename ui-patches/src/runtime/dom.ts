import type {Props} from './element';

const ATTRIBUTES = new Map([
  ['className', 'class'],
  ['htmlFor', 'for'],
]);
// These take the words "true" and "false"; other attributes are true by being there.
const ENUMERATED = /^(aria-|data-|spellCheck$)/;

/** Brings an element's attributes, properties and listeners from one set of props to the next. */
export function update(element: Element, before: Props, after: Props): void {
  for (const name of Object.keys({...before, ...after})) {
    const value = after[name];
    if (name === 'value' || name === 'checked') {
      // Compared with the element, which the user changes too. A needless write moves the caret.
      if (Reflect.get(element, name) !== value) {
        Reflect.set(element, name, value);
      }
    } else if (value !== before[name] && name !== 'children' && name !== 'key') {
      set(element, name, before[name], value);
    }
  }
}

function set(element: Element, name: string, old: unknown, value: unknown): void {
  if (name === 'ref') {
    (value as {current: Element}).current = element;
  } else if (name === 'style') {
    element.removeAttribute('style');
    Object.assign((element as HTMLElement).style, value);
  } else if (name.startsWith('on')) {
    const event = name === 'onChange' ? 'input' : name.slice(2).toLowerCase();
    element.removeEventListener(event, old as EventListener);
    element.addEventListener(event, value as EventListener);
  } else if (typeof value === 'string' || typeof value === 'number' || (typeof value === 'boolean' && ENUMERATED.test(name))) {
    element.setAttribute(ATTRIBUTES.get(name) ?? name, String(value));
  } else {
    element.toggleAttribute(ATTRIBUTES.get(name) ?? name, value === true);
  }
}

/** Puts the nodes in order, and leaves alone those that are in place: moving one takes its focus. */
export function arrange(parent: Element, nodes: Node[]): void {
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) {
      next = next.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }
  }
}
