// The module 'react' in a build without Argo CD's UI. Such a build needs Go alone, so it cannot get
// React from npm. This is the part of React's interface that the page uses; the browser tests run
// the page on both.
export {createElement, Fragment} from './element';
export {useCallback, useEffect, useMemo, useRef, useState} from './hooks';
