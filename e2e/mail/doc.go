// Package mail tests the daily report and the commands digest and check, against a real Mailpit and in Chromium,
// and alerts against a real Alertmanager.
package mail
