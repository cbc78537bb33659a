import { ApiObject, App, Chart } from 'cdk8s';
import { Construct } from 'constructs';

/** Its count is a literal. */
class Inference extends Construct {
  constructor(scope: Construct, id: string) {
    super(scope, id);

    new ApiObject(this, 'InferencePod', {
      apiVersion: 'v1',
      kind: 'Pod',
      spec: {
        containers: [
          {
            name: 'server',
            image: 'example.com/server:1',
            resources: {
              limits: { memory: '32Gi', 'nvidia.com/gpu': '2' },
            },
          },
        ],
      },
    });
  }
}

/** Its count comes from the caller, and may be left out. */
class Notebook extends Construct {
  constructor(scope: Construct, id: string, gpus?: number) {
    super(scope, id);

    new ApiObject(this, 'Pod', {
      apiVersion: 'v1',
      kind: 'Pod',
      spec: {
        containers: [
          {
            name: 'kernel',
            image: 'example.com/notebook:1',
            resources: {
              limits: {
                memory: '16Gi',
                ...(gpus ? { 'nvidia.com/gpu': gpus } : {}),
              },
            },
          },
        ],
      },
    });
  }
}

const app = new App();
const chart = new Chart(app, 'models');
new Inference(chart, 'chat');
new Notebook(chart, 'research', 4);
new Notebook(chart, 'teaching');
app.synth();
