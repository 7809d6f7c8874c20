// Records two rounds with each kind of instrument of OpenTelemetry's SDK, and exports after each.
// The argument is a protocol. The SDK takes the rest from the standard OTEL_* variables.
'use strict';

const { diag, DiagConsoleLogger, DiagLogLevel, ValueType } = require('@opentelemetry/api');
const { resourceFromAttributes } = require('@opentelemetry/resources');
const {
  AggregationType, MeterProvider, PeriodicExportingMetricReader,
} = require('@opentelemetry/sdk-metrics');

const PACKAGES = { 'grpc': 'grpc', 'http/protobuf': 'proto', 'http/json': 'http' };
const { OTLPMetricExporter } = require(
  `@opentelemetry/exporter-metrics-otlp-${PACKAGES[process.argv[2]]}`);

async function main() {
  diag.setLogger(new DiagConsoleLogger(), DiagLogLevel.WARN);
  const exporter = new OTLPMetricExporter();
  const reader = new PeriodicExportingMetricReader({ exporter, exportIntervalMillis: 3600000 });
  const provider = new MeterProvider({
    resource: resourceFromAttributes({
      'service.namespace': 'shop', 'service.name': 'cart', 'service.instance.id': 'a1',
      'host.arch': 'arm64', 'process.pid': 7, 'process.command_args': ['node', '--title="ü"'],
    }),
    views: [{
      instrumentName: 'order.value',
      aggregation: { type: AggregationType.EXPONENTIAL_HISTOGRAM },
    }],
    readers: [reader],
  });
  const meter = provider.getMeter('checkout', '1.2');
  const counter = meter.createCounter(
    'http.requests', { unit: '{request}', description: 'Requests.', valueType: ValueType.INT });
  const upDown = meter.createUpDownCounter('queue.size', { unit: 'By' });
  const gauge = meter.createGauge('room.temperature', { unit: 'Cel' });
  const classic = meter.createHistogram(
    'http.duration', { unit: 's', advice: { explicitBucketBoundaries: [0.005, 1] } });
  const exponential = meter.createHistogram('order.value');
  let round = 0;
  meter.createObservableCounter('cpu.time', { unit: 's' })
    .addCallback((result) => result.observe(0.1 * round));
  meter.createObservableUpDownCounter('pool.threads')
    .addCallback((result) => result.observe(-round));
  meter.createObservableGauge('disk.utilization', { unit: '1' })
    .addCallback((result) => result.observe(round / 3));

  for (round = 1; round <= 2; ++round) {
    counter.add(3 * round, { 'http.route': '/größe', 'http.status': 200, 'cached': true });
    upDown.add(round === 1 ? 10 : -25);
    gauge.record(1e20 * round);
    for (const value of [0.00390625, 1, 2 * round]) classic.record(value);
    for (const value of [0, 3, 3.25]) exponential.record(value);
    // The provider's own flush would hide whether the export has failed.
    const { resourceMetrics } = await reader.collect();
    const result = await new Promise((resolve) => exporter.export(resourceMetrics, resolve));
    if (result.code !== 0) throw result.error;
  }
  await exporter.shutdown();
}

main().catch((error) => {
  console.error(error);
  process.exitCode = 1;
});
