import FerryHome
import Nearby
import NearbyPlatform

/// Whom a PEER operand invites to a chat, as far as that is known without the network.
struct ChatGuest: Sendable {
  /// The key that must answer, if the user named it or trusts it.
  private(set) var key: PeerID?
  /// Where to call apart from what discovery finds.
  private(set) var addresses: [Address] = []
  private(set) var needsDiscovery: Bool = true
  private(set) var label: String
  private let word: String

  init(_ text: String, store: Store) throws {
    word = text
    label = "\"\(printable(text))\""
    let device: Device?
    var host: String?
    switch try PeerQuery(text).form {
    case .pinned(let id, let address):
      device = store.device(id, calling: id.short)
      // The query filled in the service's port, so the address is read again.
      if address != nil { host = String(text.drop { $0 != "@" }.dropFirst()) }
    case .word:
      device = try store.devices.one(matching: text)
      if device == nil, PeerQuery.isNumericHost(text) { host = text }
    case .localsend, .picked: throw FerryError(.usage, "\(label) cannot chat: only another Ferry can.")
    }
    if let device {
      guard let key = device.id.peerID else {
        throw FerryError(.usage, "\(label) cannot chat: only another Ferry can.")
      }
      guard device.standing != .blocked else {
        throw FerryError(
          .refused, "\"\(device.name)\" is blocked. `ferry forget \(device.id.short)` lifts that.")
      }
      self.key = key
      label = "\"\(device.name)\""
      addresses = device.addresses.compactMap { try? Address(ferry: $0) }.map {
        Address(host: $0.host, port: ChatProtocol.defaultPort)
      }
    }
    if let address = try? Address(host ?? text, defaultPort: ChatProtocol.defaultPort),
      host != nil || device == nil
    {
      addresses = [address]
    }
    needsDiscovery = host == nil
  }

  /// The nearby chat that this is, if there is one.
  func match(among nearby: [PeerID: DiscoveredPeer]) throws(FerryError) -> DiscoveredPeer? {
    if let key { return nearby[key] }
    let claims: [Device] = nearby.values.map { Device(id: DeviceID($0.peer.id), name: $0.peer.name) }
    return try claims.one(matching: word)?.id.peerID.flatMap { nearby[$0] }
  }

  func absence(among nearby: [DiscoveredPeer]) -> FerryError {
    let guess: String? =
      key == nil ? closestMatch(to: word, among: nearby.map { printable($0.peer.name) }) : nil
    let advice: String = guess.map { "Did you mean \"\($0)\"?" } ?? "Run `ferry chat` there first."
    return FerryError(.unreachable, "no chat of that device answers. \(advice)")
  }
}
