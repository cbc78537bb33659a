import { Chart } from 'cdk8s';
import { KubePod, Quantity } from './imports/k8s';

export function burnIn(chart: Chart) {
  // gpu2dra: ignore[legacy-limit] stays on the old pool
  new KubePod(chart, 'burn-in', {
    spec: { containers: [{ name: 'main', resources: { limits: { 'nvidia.com/gpu': Quantity.fromNumber(1) } } }] },
  });
}
