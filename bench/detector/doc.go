// Package detector measures findings and live alerts on simulated fleets. All its figures are simulated.
//
// The detector was tuned on seeds below 3000. The benchmarks report on the seeds from -seed on.
package detector
