import FerryHome
import Nearby
import NearbyPlatform

/// The exchange by which two devices come to trust each other.
///
/// The invited side says its name and `attending` once its user is there, or `no` if the user declines.
/// Both then derive the code and say their user's `yes` or `no`. With two of `yes`, each stores the other's
/// key and says `stored`.
final class PairingConversation: Sendable {
  typealias Confirm = @Sendable (_ code: String) async -> Bool

  private enum Word: String { case attending, yes, no, stored }

  private static let namePrefix: String = "name "

  private struct Heard {
    var words: Set<Word> = []
    var isOver: Bool = false
    /// A device that is not visible to us gives no name in its hello.
    var name: String?
  }

  private let connection: NativeConnection
  private let home: Home
  private let directory: PeerDirectory
  private let heard = Watched<Heard>(Heard())

  init(_ connection: NativeConnection, home: Home, directory: PeerDirectory) {
    self.connection = connection
    self.home = home
    self.directory = directory
  }

  var device: Device {
    home.store.device(connection.device.id, calling: heard.value.name ?? connection.peer.name)
  }

  /// Must run for as long as the conversation goes on. Returns when the other device has left.
  @Sendable func listen() async {
    await connection.listen { line in
      if let word = Word(rawValue: line) { heard.update { _ = $0.words.insert(word) } }
      let name: String = trimmed(String(line.dropFirst(Self.namePrefix.count)))
      if line.hasPrefix(Self.namePrefix), !name.isEmpty, !heard.value.words.contains(.attending) {
        heard.update { $0.name = name }
      }
      return true
    }
    heard.update { $0.isOver = true }
  }

  /// For the inviter: waits until a user on the other device takes up the request.
  func waitUntilAttended() async throws {
    guard try await hear(.attending, within: KitLimits.pairingTime) else {
      if heard.value.words.contains(.no) { throw FerryError(.refused, "\(device.label) declined to pair.") }
      throw FerryError(
        .refused, "nobody on \(device.label) took up the pairing. Run `ferry pair` on both devices.")
    }
  }

  /// For the invited side.
  func attend(confirm: @escaping Confirm) async throws -> Device {
    try? await connection.say(Self.namePrefix + home.settings.name)
    try await say(.attending)
    return try await compare(confirm: confirm)
  }

  /// For the invited side.
  func decline() async { try? await say(.no) }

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
        try await self.heard.wait { $0.words.contains(.no) || $0.isOver }
        throw self.notConfirmedThere
      })
    try Task.checkCancellation()
    try await say(isConfirmed ? .yes : .no)
    guard isConfirmed else {
      throw FerryError(.refused, "the code was not confirmed, so nothing is trusted.")
    }
    guard try await hear(.yes, within: KitLimits.pairingTime) else { throw notConfirmedThere }
    let paired: Device = try await home.changeDevices { try await $0.trust(paired: device) }
    await home.keepSecret(of: connection.peer, in: connection.session)
    if let address = connection.address { await directory.remember(address, of: paired.id) }
    // A transfer may follow at once, and should find us trusted there.
    try? await say(.stored)
    _ = try await hear(.stored, within: KitLimits.farewellTime)
    return home.store.device(paired.id, calling: paired.name)
  }

  private var notConfirmedThere: FerryError {
    FerryError(.refused, "\(device.label) did not confirm the code, so nothing is trusted.")
  }

  private func say(_ word: Word) async throws {
    do {
      try await connection.say(word.rawValue)
    } catch is NearbyError {
      throw notConfirmedThere
    }
  }

  private func hear(_ word: Word, within limit: Duration) async throws -> Bool {
    try await within(limit) {
      try await self.heard.wait { $0.words.contains(word) || $0.words.contains(.no) || $0.isOver }
    }
    return heard.value.words.contains(word)
  }
}
