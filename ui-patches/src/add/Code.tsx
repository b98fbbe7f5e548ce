import * as React from 'react';
import {Icon} from '../parts/Icon';

interface Props {
  title: string;
  text: string | undefined;
  /** All of a command should be in sight before it is run. */
  wrap?: boolean;
  /** Says what is missing, until there is text. */
  children: React.ReactNode;
}

/** Text to take elsewhere. */
export function Code({title, text, wrap, children}: Props): React.ReactElement {
  const block = React.useRef<HTMLPreElement>(null);
  const [done, setDone] = React.useState<{text: string; label: string}>();
  const copy = async (copied: string): Promise<void> => {
    try {
      await navigator.clipboard.writeText(copied);
      setDone({text: copied, label: 'Copied'});
    } catch {
      // A page that is served without TLS has no clipboard.
      if (block.current) {
        getSelection()?.selectAllChildren(block.current);
      }
      setDone({text: copied, label: 'Selected: copy it with the keyboard'});
    }
  };
  return (
    <section className="ca-box ca-section" aria-label={title}>
      <div className="ca-section__head">
        <h3>{title}</h3>
        {text && (
          <button type="button" className="ca-link" onClick={() => void copy(text)}>
            <Icon name="copy" /> {done?.text === text ? done.label : 'Copy'}
          </button>
        )}
      </div>
      {text ? (
        <pre className={wrap ? 'ca-code ca-code--wrap' : 'ca-code'} ref={block}>
          {text}
        </pre>
      ) : (
        children
      )}
    </section>
  );
}
