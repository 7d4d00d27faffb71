import FerryHome
import FerryKit
import Nearby
import NearbyPlatform

/// Brings one device into a chat: finds it, has the user vouch for its key if need be, and invites it.
final class ChatInviter: Sendable {
  private let chat: Chat
  private let directory: PeerDirectory
  private let prompter: (any Prompter)?
  /// A chat shows only so many codes, so the one from finding out who is at an address is kept.
  private let shownCode = Watched<(device: DeviceID, code: String)?>(nil)

  init(into chat: Chat, directory: PeerDirectory, prompter: (any Prompter)?) {
    self.chat = chat
    self.directory = directory
    self.prompter = prompter
  }

  func invite(_ operand: String) async throws {
    do {
      try await findAndInvite(operand)
    } catch let error as FerryError where error.status == .unreachable {
      let known: [Device] = chat.home.store.trusted + directory.strangers(of: .native)
      let guess: String = known.contains { $0.isNamed(operand) } ? "" : known.suggestion(for: operand)
      throw FerryError(
        .unreachable,
        "no chat of that device answers.\(guess.isEmpty ? " Run `ferry chat` there first." : guess)")
    }
  }

  private func findAndInvite(_ operand: String) async throws {
    let timeout: Duration = chat.home.settings.timeout
    let resolver = Resolver(store: chat.home.store, directory: directory) { host, _ in
      try await self.identify(at: [try Address(host, defaultPort: ChatProtocol.defaultPort)], expecting: nil)
    }
    let query = try PeerQuery(Self.withChatPort(operand))
    if case .prefixed = query.form { throw Self.notAFerry }
    let guest: Destination = try await resolver.resolve(query, timeout: max(timeout, ChatProtocol.knockTime))
    guard let key = guest.device.id.peerID else { throw Self.notAFerry }
    try guest.checkNotBlocked()
    if guest.isVouchedFor { chat.namedKeys.update { _ = $0.insert(key) } }
    let addresses: [Address] = try await retrying(under: RetryPolicy(patience: timeout, at: .now)) { _ in
      try await knock(at: guest)
    } rest: {
      try await directory.rest(after: $0, for: $1, seeking: guest)
    }
    if !guest.isVouchedFor { try await confirm(guest.device, at: addresses) }
    guard !chat.session.connectedPeers.contains(where: { $0.id == key }) else { return }
    try await chat.session.invite(
      addresses: addresses, expecting: key, context: ChatProtocol.Purpose.join.context,
      timeout: ChatProtocol.answerTime)
  }

  private static let notAFerry = FerryError(.usage, "it cannot chat: only another Ferry can.")

  /// In `ID@HOST`, a missing port would otherwise be read as the service's.
  private static func withChatPort(_ operand: String) -> String {
    guard let at = operand.lastIndex(of: "@"),
      let address = try? Address(String(operand[at...].dropFirst()), defaultPort: ChatProtocol.defaultPort)
    else { return operand }
    return operand[...at] + address.description
  }

  /// An invitation waits long for a person, so a dead address is ruled out first. Returns where the chat is.
  private func knock(at guest: Destination) async throws -> [Address] {
    let known: PeerDirectory.Reachability = directory.reachability(of: guest)
    // The addresses that are stored for a device are those of its service, so only their hosts count.
    let isGuess: Bool = guest.address == nil && known.announced.isEmpty
    let addresses: [Address] = (guest.address != nil || isGuess ? known.addresses : known.announced)
      .compactMap { try? Address($0, defaultPort: ChatProtocol.defaultPort) }
      .map { isGuess ? Address(host: $0.host, port: ChatProtocol.defaultPort) : $0 }
    guard !addresses.isEmpty else { throw Absence(of: guest, despite: known, cause: nil) }
    let aside: Session = chat.makeAside()
    defer { aside.close() }
    do {
      try await aside.invite(
        addresses: addresses, expecting: guest.device.id.peerID, context: ChatProtocol.Purpose.knock.context,
        timeout: ChatProtocol.knockTime)
    } catch let error as NearbyError where Setback(error) == .absent(grace: nil) {
      // Another chat on a guessed host may hold the usual port; discovery will tell where this one is.
      guard error.code != .untrusted || isGuess else { return addresses }
      chat.report(.other(.detail("\(error)")))
      throw Absence(of: guest, despite: known, cause: nil)
    } catch is NearbyError {
      // A knock is declined, which shows that a chat is there.
    }
    return addresses
  }

  /// Learns the key at an address. Unless that is trusted, both sides get a code.
  @discardableResult
  private func identify(at addresses: [Address], expecting key: PeerID?) async throws -> Device {
    let aside: Session = chat.makeAside()
    defer { aside.close() }
    let peer: Peer = try await aside.invite(
      addresses: addresses, expecting: key, context: ChatProtocol.Purpose.identify.context,
      timeout: ChatProtocol.knockTime)
    let device: Device = chat.home.store.device(peer)
    if !device.isTrusted, prompter?.isAttended == true {
      shownCode.set((device.id, try await aside.pairingCode(with: peer)))
    }
    return device
  }

  /// A confirmation lasts for this chat.
  private func confirm(_ device: Device, at addresses: [Address]) async throws {
    if let prompter, prompter.isAttended {
      if shownCode.value?.device != device.id {
        try await identify(at: addresses, expecting: device.id.peerID)
      }
      if let code = shownCode.value?.code, await prompter.confirm(code: code, with: device) { return }
    }
    throw FerryError(
      .refused, "\(device.label) is not trusted. Run `ferry pair` on both devices, or give its whole ID.")
  }
}
