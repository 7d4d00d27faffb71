import FerryHome
import FerryKit
import Nearby
import NearbyPlatform

/// Invites one device into a chat. It finds the device, has the user compare a code if the device is neither
/// trusted nor named by its full ID, and sends the invitation. `Chat.invite` creates one inviter for each
/// operand.
final class ChatInviter: Sendable {
  private let chat: Chat
  private let directory: PeerDirectory
  private let prompter: (any Prompter)?
  /// The code from the last `identify` call. It is kept for the confirmation, because the other chat shows
  /// only a limited number of codes.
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
    if guest.isApproved { chat.namedKeys.update { _ = $0.insert(key) } }
    let addresses: [Address] = try await retrying(under: RetryPolicy(patience: timeout, at: .now)) { _ in
      try await locateChat(of: guest)
    } rest: { error, wait in
      try await directory.waitToRetry(after: error, for: wait, seeking: guest)
    }
    if !guest.isApproved { try await confirm(guest.device, at: addresses) }
    guard !chat.session.connectedPeers.contains(where: { $0.id == key }) else { return }
    try await chat.session.invite(
      addresses: addresses, expecting: key, context: ChatProtocol.Purpose.join.context,
      timeout: ChatProtocol.answerTime)
  }

  private static let notAFerry = FerryError(.usage, "it cannot chat: only another Ferry can.")

  /// Adds the chat's default port to an `ID@HOST` operand that has no port. Otherwise the service's port
  /// would be assumed.
  private static func withChatPort(_ operand: String) -> String {
    guard let at = operand.lastIndex(of: "@"),
      let address = try? Address(String(operand[at...].dropFirst()), defaultPort: ChatProtocol.defaultPort)
    else { return operand }
    return operand[...at] + address.description
  }

  /// Checks that a chat answers at the guest's addresses, and returns those addresses. This short check comes
  /// first because a real invitation has a long timeout, in which a user can answer.
  private func locateChat(of guest: Destination) async throws -> [Address] {
    let known: PeerDirectory.Reachability = directory.reachability(of: guest)
    // A device's stored addresses have the port of its service, so their hosts are tried with the default
    // chat port.
    let isGuess: Bool = guest.address == nil && known.announced.isEmpty
    let addresses: [Address] = (guest.address != nil || isGuess ? known.addresses : known.announced)
      .compactMap { try? Address($0, defaultPort: ChatProtocol.defaultPort) }
      .map { isGuess ? Address(host: $0.host, port: ChatProtocol.defaultPort) : $0 }
    guard !addresses.isEmpty else { throw DialFailure(of: guest, despite: known, cause: nil) }
    let sideSession: Session = chat.makeAside()
    defer { sideSession.close() }
    do {
      try await sideSession.invite(
        addresses: addresses, expecting: guest.device.id.peerID, context: ChatProtocol.Purpose.knock.context,
        timeout: ChatProtocol.knockTime)
    } catch let error as NearbyError where FailureKind(error) == .absent(grace: nil) {
      // A wrong key at a guessed address is retried: another chat may have the default port there, and
      // discovery can still find the guest. At any other address, the invitation itself reports the wrong
      // key.
      guard error.code != .untrusted || isGuess else { return addresses }
      chat.report(.other(.detail("\(error)")))
      throw DialFailure(of: guest, despite: known, cause: nil)
    } catch is NearbyError {
      // A chat always declines a `knock` invitation, so a decline proves that a chat is listening.
    }
    return addresses
  }

  /// Connects to `addresses` and returns the device that answers. If that device is not trusted and a user is
  /// present, both sides derive a code, which is stored in `shownCode`.
  @discardableResult
  private func identify(at addresses: [Address], expecting key: PeerID?) async throws -> Device {
    let sideSession: Session = chat.makeAside()
    defer { sideSession.close() }
    let peer: Peer = try await sideSession.invite(
      addresses: addresses, expecting: key, context: ChatProtocol.Purpose.identify.context,
      timeout: ChatProtocol.knockTime)
    let device: Device = chat.home.store.device(peer)
    if !device.isTrusted, prompter?.isAttended == true {
      shownCode.set((device.id, try await sideSession.pairingCode(with: peer)))
    }
    return device
  }

  /// Asks the user to confirm the code of a device that is not trusted, and throws unless the user does. The
  /// confirmation is not stored, and so applies only to this chat.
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
