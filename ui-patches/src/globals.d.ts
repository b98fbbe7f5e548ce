declare module '*.css' {
  const text: string;
  export default text;
}

/** What Argo CD's UI offers to extensions. */
interface Window {
  React: typeof import('react');
  extensionsAPI: {
    registerSystemLevelExtension(component: import('react').ComponentType, title: string, path: string, icon: string): void;
  };
}
