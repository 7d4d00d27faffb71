import NearbyPlatform
import NearbyWire

/// Merges the results of browsing into one `DiscoveredPeer` for each ID. `NodeDiscovery` feeds it, and
/// `Discoveries`, snapshots and reconnections read `peers`.
///
/// Anyone can claim any ID, so every claim's address is kept: a forged record adds a wrong address, which
/// fails the handshake, but cannot hide the right one. DNS-SD needs minutes to forget a device that died, so
/// each device's port is also probed periodically.
///
/// Invariant behind `@unchecked Sendable`: mutable state is touched only under the loop's lock.
final class PeerBrowser: @unchecked Sendable {
  /// Identifies one advertised service, as found on one interface over one IP version.
  private struct Source: Hashable {
    /// The index of the `Discovery` that reported the service.
    let discovery: Int
    let instance: String
    let interface: UInt32
    let isIPv6Transport: Bool
  }

  /// One unverified advertisement, and the address that it gave.
  private struct Claim {
    let advertisement: Advertisement
    let address: Address
    /// A number that is higher for an advertisement that was heard later. It picks a device's newest one.
    let serial: Int
  }

  /// All claims to one ID, and the state of probing that device.
  private struct Entry {
    var claims: [Source: Claim] = [:]
    var missedProbes: Int = 0
    var lastProbed: Int = 0
    var lastAnswer: Address?
    var probe: Dial?

    /// The claimed addresses without duplicates. Those of the device's newest run come first, and IPv4 comes
    /// before IPv6.
    var addresses: [Address] {
      let newest: UInt64? = claims.values.max { $0.serial < $1.serial }?.advertisement.instance
      func rank(_ claim: Claim) -> (Int, Int, String, UInt16) {
        let isNewest: Bool = claim.advertisement.instance == newest
        let isIPv6: Bool = claim.address.host.contains(":")
        return (isNewest ? 0 : 1, isIPv6 ? 1 : 0, claim.address.host, claim.address.port)
      }
      var seen: Set<Address> = []
      return claims.values.sorted { rank($0) < rank($1) }.map(\.address).filter { seen.insert($0).inserted }
    }
  }

  let loop: EventLoop
  let changes = WaitList()
  private(set) var peers: [PeerID: DiscoveredPeer] = [:]

  private let interfaces: InterfacePolicy
  private let ownID: PeerID
  /// The entry for each ID. The limit on the services that one browse follows bounds their number.
  private var entries: [PeerID: Entry] = [:]
  private var owners: [Source: PeerID] = [:]
  /// Every service that advertises a `PairTag`. Unrecognised tags are kept too, because their device may be
  /// paired later.
  private var tagged: [Source: ResolvedService] = [:]
  private var tagKeys: [PairTag.Key] = []
  private var round: Int = 0
  private var serial: Int = 0
  private var timer: EventLoop.Token?

  init(loop: EventLoop, interfaces: InterfacePolicy, ownID: PeerID) {
    self.loop = loop
    self.interfaces = interfaces
    self.ownID = ownID
  }

  /// Forgets all peers. Returns the round number that `handle` requires of the next browse's events, so that
  /// late events from an earlier browse are ignored.
  func reset() -> Int {
    for entry in entries.values { entry.probe?.cancel() }
    entries = [:]
    owners = [:]
    peers = [:]
    tagged = [:]
    loop.cancelTimer(timer.take())
    changes.wakeAll()
    round += 1
    return round
  }

  func recognise(_ keys: [PairTag.Key]) {
    guard exchange(&tagKeys, with: keys) != keys else { return }
    for (source, service) in tagged { record(service, from: source) }
  }

  func handle(_ event: BrowseEvent, from discovery: Int, round: Int) {
    guard round == self.round else { return }
    switch event {
    case .resolved(let service):
      record(
        service,
        from: Source(
          discovery: discovery, instance: service.instance, interface: service.interface,
          isIPv6Transport: service.isIPv6Transport))
    case .removed(let instance, let interface, let isIPv6Transport):
      let source = Source(
        discovery: discovery, instance: instance, interface: interface, isIPv6Transport: isIPv6Transport)
      tagged[source] = nil
      remove(source)
    case .failed:
      // Browsing restarts by itself, and until then the probes detect devices that have gone.
      break
    }
  }

  private func record(_ service: ResolvedService, from source: Source) {
    let tag = PairTag(text: service.text)
    tagged[source] = tag == nil ? nil : service
    guard let advertisement = tag.flatMap(advertisement(behind:)) ?? Advertisement(text: service.text),
      let id = PeerID(bytes: advertisement.id),
      id != ownID
    else { return remove(source) }
    if owners[source] != id { remove(source) }
    let address = Address(host: service.address, port: service.port)
    let known: Claim? = entries[id]?.claims[source]
    guard known?.advertisement != advertisement || known?.address != address else { return }
    serial += 1
    owners[source] = id
    entries[id, default: Entry()].claims[source] = Claim(
      advertisement: advertisement, address: address, serial: serial)
    noteAlive(id)
    scheduleProbes()
  }

  private func advertisement(behind tag: PairTag) -> Advertisement? {
    guard let peer = tag.owner(among: tagKeys) else { return nil }
    return try? Advertisement(id: peer.id.bytes, name: peer.name, instance: tag.instance, info: [:])
  }

  private func remove(_ source: Source) {
    guard let id = owners.removeValue(forKey: source) else { return }
    entries[id]?.claims[source] = nil
    if entries[id]?.claims.isEmpty == true { entries.removeValue(forKey: id)?.probe?.cancel() }
    publish(id)
  }

  /// Updates `peers` from the entry for `id`, and wakes the readers if that changes anything.
  private func publish(_ id: PeerID) {
    var current: DiscoveredPeer?
    if let entry = entries[id], entry.missedProbes < NearbyLimits.missedProbes,
      let newest = entry.claims.values.max(by: { $0.serial < $1.serial })?.advertisement
    {
      current = DiscoveredPeer(
        peer: Peer(id: id, name: newest.name), info: newest.info, addresses: entry.addresses,
        instance: newest.instance)
    }
    guard current != peers[id] else { return }
    peers[id] = current
    changes.wakeAll()
  }

  private func noteAlive(_ id: PeerID) {
    entries[id]?.probe.take()?.cancel()
    entries[id]?.missedProbes = 0
    publish(id)
  }

  private func noteMissed(_ id: PeerID) {
    guard let probe = entries[id]?.probe.take() else { return }
    probe.cancel()
    entries[id]?.missedProbes += 1
    publish(id)
  }

  private func scheduleProbes() {
    guard timer == nil, !entries.isEmpty else { return }
    timer = loop.schedule(after: NearbyLimits.probeInterval) { [self] in
      timer = nil
      for id in Array(entries.keys) { noteMissed(id) }
      var budget: Int = NearbyLimits.probedAddresses
      for (id, entry) in entries.sorted(by: { $0.value.lastProbed < $1.value.lastProbed }) where budget > 0 {
        budget -= entry.claims.count
        probe(id, entry)
      }
      scheduleProbes()
    }
  }

  /// Checks that a device is alive by connecting to its port and closing at once. The address that answered
  /// last time is tried first.
  private func probe(_ id: PeerID, _ entry: Entry) {
    // A medium's discovery reports by itself when a node has gone, and a connection there may be costly.
    guard entry.claims.values.allSatisfy({ $0.address.mediumPlace == nil }) else { return }
    let dial = Dial(loop: loop, interfaces: interfaces)
    serial += 1
    entries[id]?.lastProbed = serial
    entries[id]?.probe = dial
    dial.onExhausted = { [self] in noteMissed(id) }
    dial.onConnected = { [self] stream in
      entries[id]?.lastAnswer = stream.address
      noteAlive(id)
    }
    let addresses: [Address] = entry.addresses
    dial.start(addresses.filter { $0 == entry.lastAnswer } + addresses)
  }
}
