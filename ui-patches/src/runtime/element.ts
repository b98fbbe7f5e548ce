export type Props = Record<string, unknown>;
export type Component = (props: Props) => unknown;

/** A description of what to show. It is a class, so that no JSON from the API can pass for one. */
export class Description {
  constructor(
    readonly type: string | Component,
    readonly props: Props,
  ) {}
}

export const TEXT = '#text';

export const Fragment: Component = props => props.children;

export function createElement(type: string | Component, props: Props | null, ...children: unknown[]): Description {
  return new Description(
    type,
    children.length === 0 ? {...props} : {...props, children: children.length === 1 ? children[0] : children},
  );
}

/** Gives every kind of child one form. One that shows nothing still keeps its place among its siblings. */
export function describe(child: unknown): Description {
  if (child instanceof Description) {
    return child;
  }
  if (typeof child === 'string' || typeof child === 'number') {
    return new Description(TEXT, {text: String(child)});
  }
  return new Description(Fragment, {children: Array.isArray(child) ? child : []});
}
