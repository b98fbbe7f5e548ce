// The module 'react' inside Argo CD's UI. Hooks work only on the copy that renders the component.
export const {createElement, Fragment, useCallback, useEffect, useMemo, useRef, useState} = window.React;
