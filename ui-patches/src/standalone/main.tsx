// The page alone, for a build without Argo CD's UI.
import * as React from 'react';
import {render} from '../runtime/render';
import {addStyles} from '../styles';
import shell from '../styles/standalone.css';
import {Shell} from './Shell';

addStyles(shell);
render(<Shell />, document.body.appendChild(document.createElement('div')));
