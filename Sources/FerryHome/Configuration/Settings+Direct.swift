extension Settings {
  /// Whether the Wi-Fi may leave its network for a hotspot with a trusted device.
  package enum Direct: String, Sendable, CaseIterable { case ask, auto, off }
}
