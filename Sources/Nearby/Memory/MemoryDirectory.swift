import NearbyPlatform

/// Stands in for DNS-SD on a `MemoryNetwork`.
///
/// It takes the locks of nodes under its own, so it is never called under one of theirs.
final class MemoryDirectory: Sendable {
  private struct Entry {
    let browser: PeerBrowser
    let type: String
    var record: ServiceRecord?
    /// Set while the node browses.
    var round: Int?

    func hear(_ event: BrowseEvent) {
      if let round { browser.loop.locked { browser.handle(event, round: round) } }
    }
  }

  private let entries = Locked<[ObjectIdentifier: Entry]>([:])

  /// Notes what the node with `browser` now advertises and whether it browses, and tells those whom that concerns.
  func update(_ browser: PeerBrowser, type: String, record: ServiceRecord?, browses: Bool) {
    entries.withLock { entries in
      var own: Entry =
        entries.removeValue(forKey: ObjectIdentifier(browser)) ?? Entry(browser: browser, type: type)
      let others: [Entry] = entries.values.filter { $0.type == type }
      if record != own.record, let event = record.map(Self.appearance) ?? own.record.map(Self.disappearance) {
        for other in others { other.hear(event) }
      }
      own.record = record
      if browses != (own.round != nil) {
        let round: Int = browser.loop.locked { browser.reset() }
        own.round = browses ? round : nil
        for record in others.compactMap(\.record) { own.hear(Self.appearance(of: record)) }
      }
      if record != nil || browses { entries[ObjectIdentifier(browser)] = own }
    }
  }

  private static func appearance(of record: ServiceRecord) -> BrowseEvent {
    .resolved(ResolvedService(record, at: MemoryPorts.host))
  }

  private static func disappearance(of record: ServiceRecord) -> BrowseEvent {
    .removed(instance: record.instance, interface: 0, isIPv6Transport: false)
  }
}
