import type {Report, Stage} from '../api/types';

const TITLES = new Map<Stage | undefined, string>([
  ['config', 'Config'],
  ['credentials', 'Credentials'],
  ['network', 'Network'],
  ['tls', 'TLS'],
  ['authentication', 'Authentication'],
  ['authorization', 'Authorization'],
  ['cache', 'Cache'],
]);

export function stageTitle(stage: Stage | undefined): string {
  return TITLES.get(stage) ?? stage ?? '';
}

export type Verdict = 'passed' | 'warning' | 'failed' | 'not reached' | 'not in use' | 'unknown';

export interface Link {
  title: string;
  verdict: Verdict;
  millis?: number;
}

/** The state of the controller's cache, which a probe does not start. argocd-server has none. */
export type CacheUse = 'passed' | 'not in use' | 'left out';

/** A periodic report lists no stages, but they run in order: those before the failure's have passed. */
export function linksOf(report: Report, cache: CacheUse): Link[] {
  const stages = [...TITLES.keys()];
  const broken = report.failure ? stages.indexOf(report.failure.stage) : stages.length;
  return stages.flatMap((stage, position) => {
    let verdict: Verdict = report.warnings?.some(warning => warning.stage === stage) ? 'warning' : 'passed';
    if (stage === 'cache' && cache === 'left out' && position !== broken) {
      return [];
    } else if (report.failure ? broken < 0 : !report.checkedAt) {
      verdict = 'unknown';
    } else if (position >= broken) {
      verdict = position === broken ? 'failed' : 'not reached';
    } else if (stage === 'cache' && cache === 'not in use') {
      verdict = cache;
    }
    return {title: stageTitle(stage), verdict, millis: report.stages?.find(result => result.stage === stage)?.millis};
  });
}
