import NearbyPlatform

/// One way for one node to advertise itself and to find others: Avahi, a `MemoryNetwork` or a `Medium`'s own.
///
/// `NodeDiscovery` makes the calls one at a time, on a thread that may block. A conformer should hold no socket
/// and no thread while it neither advertises nor browses.
package protocol Discovery: AnyObject, Sendable {
  /// Advertises exactly `records` from now on. With none, it advertises nothing.
  func advertise(_ records: [ServiceRecord]) throws

  /// Tells `report` of each node of the service `type` that appears, changes or goes, until `stopBrowsing`.
  ///
  /// What it reports is only a claim, so it need not check anything. A medium reports each address as the
  /// `host` of `Address(medium:place:)`, with the port 0.
  func startBrowsing(type: String, report: @escaping @Sendable (BrowseEvent) -> Void) throws

  func stopBrowsing()

  /// The machine has slept, so what was said and heard may be stale.
  func refresh()
}

extension Discovery {
  package func refresh() {}
}
