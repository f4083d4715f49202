package certs

import "k8s.io/utils/clock"

const Retirement = retirement

func (s *Store) Reload() error { return s.reload() }

func (s *Store) SetClock(c clock.PassiveClock) { s.clock = c }
