import FerryHome
import FerryKit
import FoundationEssentials
import Nearby
import NearbyPlatform

/// A group conversation, which `ferry chat` runs. All members share one session, in which an inviter
/// introduces each new member to the other members.
///
/// A chat has its own node and no control socket, so it polls the home for changes of trust. It is valid only
/// inside `Chat.run`.
package final class Chat: Sendable {
  let home: Home
  let node: Node
  let presence: Presence
  let session: Session
  let report: @Sendable (ChatEvent) -> Void
  /// The keys of the invited devices that are trusted or were named by their full ID. Their own invitations
  /// are accepted without a question.
  let namedKeys: Watched<Set<PeerID>>
  let waitingInvitations = Watched<[Invitation]>([])
  /// Every peer that has joined, mapped to whether that peer is still present.
  private let attendance = Watched<[Peer: Bool]>([:])

  /// Opens a chat, runs `body` with it, and then leaves the chat. It listens on `port` or, if that is nil, on
  /// the default chat port or any free port.
  package static func run<Outcome: Sendable>(
    _ home: Home, port: UInt16?, isOnTerminal: @escaping @Sendable () -> Bool,
    report: @escaping @Sendable (ChatEvent) -> Void,
    _ body: (Chat) async throws -> Outcome
  ) async throws -> Outcome {
    let namedKeys = Watched<Set<PeerID>>([])
    // This policy also applies to the members that an inviter introduces.
    let trust: TrustPolicy = .custom { certificates in
      try? await home.store.reload()
      let device: Device = home.store.device(DeviceID(certificates.id), calling: "")
      let isNamed: Bool = namedKeys.value.contains(certificates.id)
      if case .refuse = Verdict(on: device, under: isNamed ? .all : home.settings.accept) { return false }
      return true
    }
    let presence = Presence(home, isOnTerminal: isOnTerminal)
    await presence.prepare()
    let configuration: Node.Configuration = home.nodeConfiguration(
      service: try ServiceType(ChatProtocol.serviceType), trust: trust, presence: presence)
    return try await Node.run(configuration) { node in
      let chat = Chat(presence: presence, node: node, namedKeys: namedKeys, report: report)
      defer { chat.session.close() }
      try chat.open(port: port)
      return try await withThrowingTaskGroup(of: Void.self) { group in
        group.addTask { await chat.followMembers() }
        group.addTask { await chat.followMessages() }
        group.addTask { await chat.followInvitations() }
        group.addTask { await chat.advertise() }
        defer { group.cancelAll() }
        return try await body(chat)
      }
    }
  }

  private init(
    presence: Presence, node: Node, namedKeys: Watched<Set<PeerID>>,
    report: @escaping @Sendable (ChatEvent) -> Void
  ) {
    home = presence.home
    self.presence = presence
    self.node = node
    self.namedKeys = namedKeys
    self.report = report
    // The session does not reconnect, because messages sent during the gap would be lost unnoticed. A lost
    // connection shows as the member leaving.
    session = node.makeSession(Session.Options(reconnects: false))
  }

  package var members: [Device] { session.connectedPeers.map(home.store.device).sorted { $0.name < $1.name } }

  /// Invites all `operands` concurrently, and reports each failure. Returns `done` if every device joined,
  /// and `partial` if only some did.
  package func invite(_ operands: [String], prompter: (any Prompter)?) async throws -> ExitStatus {
    let discovery = TaskQueue()
    let directory = PeerDirectory(node: node, presence: presence, tasks: discovery) {
      [report] in
      if case .warning = $0 { report(.other($0)) }
    }
    return try await discovery.stopping {
      try await ExitStatus.combining(operands) { [self] operand in
        do {
          try await ChatInviter(into: self, directory: directory, prompter: prompter).invite(operand)
          return .done
        } catch  where !Task.isCancelled {
          report(
            .other(.failed(nil, reason: "cannot invite \"\(printable(operand))\": \(FerryError(error))")))
          throw error
        }
      }
    }
  }

  /// Returns once another device has joined, even if that device has left again.
  package func waitForCompany() async throws { try await attendance.wait { !$0.isEmpty } }

  /// Sends `line` to all members, in several messages if it is long. Returns false if no member is connected.
  package func say(_ line: [UInt8]) async throws -> Bool {
    await disconnectBlockedMembers()
    for start in stride(from: 0, to: line.count, by: ChatProtocol.messageBytes) {
      guard !session.connectedPeers.isEmpty else { return false }
      try await session.send(Data(line[start...].prefix(ChatProtocol.messageBytes)))
    }
    return true
  }

  private func open(port: UInt16?) throws {
    let bound: UInt16 =
      try port.map { try node.listen(port: $0) } ?? node.listen(preferring: ChatProtocol.defaultPort)
    report(.ready(name: printable(home.settings.name), port: bound))
  }

  private func advertise() async {
    try? await alongside {
      // A chat has no control socket, so it must poll for changes by `ferry visibility` or `ferry forget`.
      while true {
        try await Task.sleep(for: ChatProtocol.reloadInterval)
        try? await self.home.store.reload()
        try? await self.home.visibility.reload()
      }
    } do: {
      await Advertiser(presence, on: node) { [report] in report(.other($0)) }.run()
    }
  }

  private func followMembers() async {
    for await event in session.events {
      switch event.state {
      case .connecting: break
      case .connected:
        note(event.peer, isPresent: true)
        await home.keepSecret(of: event.peer, in: session)
      case .notConnected(let reason):
        report(.other(.detail("\(home.store.device(event.peer).label): \(reason)")))
        guard attendance.value[event.peer] == true else { continue }
        try? await Task.sleep(for: ChatProtocol.lastWordsTime)
        note(event.peer, isPresent: false)
      }
    }
  }

  private func followMessages() async {
    for await message in session.messages {
      await disconnectBlockedMembers()
      guard home.store.device(message.sender).standing != .blocked else { continue }
      if attendance.value[message.sender] == nil { note(message.sender, isPresent: true) }
      report(
        .message(
          Array(message.data.prefix(ChatProtocol.messageBytes)), from: home.store.device(message.sender)))
    }
  }

  /// Reloads the known devices and disconnects the members that are blocked. It runs before each line is sent
  /// or shown, because `ferry block` cannot notify a chat.
  private func disconnectBlockedMembers() async {
    try? await home.store.reload()
    for peer in session.connectedPeers where home.store.device(peer).standing == .blocked {
      session.disconnect(peer)
    }
  }

  /// Records that `peer` has joined or left, and reports a change. The report is made under the lock, so that
  /// no message is shown before its sender's arrival.
  private func note(_ peer: Peer, isPresent: Bool) {
    let device: Device = home.store.device(peer)
    attendance.update { attendance in
      if attendance.updateValue(isPresent, forKey: peer) != isPresent {
        report(isPresent ? .joined(device) : .left(device))
      }
    }
  }
}
