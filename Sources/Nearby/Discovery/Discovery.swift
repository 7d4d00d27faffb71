import NearbyPlatform

/// A way for a node to advertise itself and to find other nodes: Avahi, a `MemoryNetwork` or a `Medium`'s
/// own.
///
/// `NodeDiscovery` makes the calls one at a time, on a thread that may block. A conformer should hold no
/// socket and no thread while it neither advertises nor browses.
package protocol Discovery: AnyObject, Sendable {
  /// Replaces all advertised records with `records`. An empty list stops advertising.
  func advertise(_ records: [ServiceRecord]) throws

  /// Calls `report` whenever a node of the service `type` appears, changes or disappears, until
  /// `stopBrowsing`.
  ///
  /// Reports need no verification, since the TLS handshake proves a peer's ID. A medium reports each address
  /// as the `host` of `Address(medium:place:)`, with the port 0.
  func startBrowsing(type: String, report: @escaping @Sendable (BrowseEvent) -> Void) throws

  func stopBrowsing()

  /// Renews advertisements and browse results, which may be stale after the machine has slept.
  func refresh()
}

extension Discovery {
  package func refresh() {}
}
