// Package services has a folder for each program, and the test that keeps them apart.
package services
