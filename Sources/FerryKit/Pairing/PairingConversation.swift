import FerryHome
import Nearby
import NearbyPlatform

/// The exchange of messages by which two devices come to trust each other. `Pairing` uses it on the inviting
/// side, and `PairingRequests` on the invited side. A key is stored only after both users have confirmed the
/// code.
///
/// The invited side sends its name and `attending` once its user is present, or `no` if the user declines.
/// Both sides then derive the code and send their user's `yes` or `no`. After two `yes` messages, each side
/// stores the other's key and sends `stored`.
final class PairingConversation: Sendable {
  /// Shows a pairing code to the user, and returns whether the other device shows the same code.
  typealias Confirm = @Sendable (_ code: String) async -> Bool

  private enum Keyword: String { case attending, yes, no, stored }

  private static let namePrefix: String = "name "

  /// What the other device has sent so far.
  private struct Received {
    var keywords: Set<Keyword> = []
    var isOver: Bool = false
    /// The name from the other device's `name` message. A device that is hidden from this device sends no
    /// name in its handshake.
    var name: String?
  }

  private let connection: NativeConnection
  private let home: Home
  private let directory: PeerDirectory
  private let received = Watched<Received>(Received())

  init(_ connection: NativeConnection, home: Home, directory: PeerDirectory) {
    self.connection = connection
    self.home = home
    self.directory = directory
  }

  var device: Device {
    home.store.device(connection.device.id, calling: received.value.name ?? connection.peer.name)
  }

  /// Receives the other device's messages until that device disconnects. It must run concurrently with the
  /// other methods, which wait for those messages.
  @Sendable func listen() async {
    await connection.receiveMessages { line in
      if let keyword = Keyword(rawValue: line) { received.update { _ = $0.keywords.insert(keyword) } }
      let name: String = trimmed(String(line.dropFirst(Self.namePrefix.count)))
      if line.hasPrefix(Self.namePrefix), !name.isEmpty, !received.value.keywords.contains(.attending) {
        received.update { $0.name = name }
      }
      return true
    }
    received.update { $0.isOver = true }
  }

  /// Waits, on the inviting side, until a user of the other device takes up the request. Throws after a
  /// decline or a timeout.
  func waitUntilAttended() async throws {
    guard try await waitFor(.attending, within: KitLimits.pairingTime) else {
      if received.value.keywords.contains(.no) {
        throw FerryError(.refused, "\(device.label) declined to pair.")
      }
      throw FerryError(
        .refused, "nobody on \(device.label) took up the pairing. Run `ferry pair` on both devices.")
    }
  }

  /// Takes up the request on the invited side and compares the code. Returns the device, which is then
  /// trusted.
  func attend(confirm: @escaping Confirm) async throws -> Device {
    try? await connection.sendMessage(Self.namePrefix + home.settings.name)
    try await send(.attending)
    return try await compare(confirm: confirm)
  }

  /// Declines the request on the invited side.
  func decline() async { try? await send(.no) }

  /// Derives the code, waits for both users to confirm it, and stores the other device as trusted. Returns
  /// that device.
  func compare(confirm: @escaping Confirm) async throws -> Device {
    let code: String
    do {
      code = try await connection.session.pairingCode(with: connection.peer)
    } catch let error as NearbyError {
      throw FerryError(.failed, "pairing with \(device.label) broke off: \(error)")
    }
    let isConfirmed: Bool = try await race(
      { await confirm(code) },
      {
        try await self.received.wait { $0.keywords.contains(.no) || $0.isOver }
        throw self.notConfirmedThere
      })
    try Task.checkCancellation()
    try await send(isConfirmed ? .yes : .no)
    guard isConfirmed else {
      throw FerryError(.refused, "the code was not confirmed, so nothing is trusted.")
    }
    guard try await waitFor(.yes, within: KitLimits.pairingTime) else { throw notConfirmedThere }
    let paired: Device = try await home.changeDevices { try await $0.trust(paired: device) }
    await home.keepSecret(of: connection.peer, in: connection.session)
    if let address = connection.address { await directory.remember(address, of: paired.id) }
    // A transfer may follow at once, so this call waits until the other device has stored this device's key
    // too.
    try? await send(.stored)
    _ = try await waitFor(.stored, within: KitLimits.lastMessageTime)
    return home.store.device(paired.id, calling: paired.name)
  }

  private var notConfirmedThere: FerryError {
    FerryError(.refused, "\(device.label) did not confirm the code, so nothing is trusted.")
  }

  private func send(_ keyword: Keyword) async throws {
    do {
      try await connection.sendMessage(keyword.rawValue)
    } catch is NearbyError {
      throw notConfirmedThere
    }
  }

  /// Waits for `keyword`, a `no`, a disconnect or the time limit. Returns whether `keyword` was received.
  private func waitFor(_ keyword: Keyword, within limit: Duration) async throws -> Bool {
    try await within(limit) {
      try await self.received.wait { $0.keywords.contains(keyword) || $0.keywords.contains(.no) || $0.isOver }
    }
    return received.value.keywords.contains(keyword)
  }
}
