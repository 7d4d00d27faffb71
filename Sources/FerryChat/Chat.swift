import FerryHome
import FerryKit
import FoundationEssentials
import Nearby
import NearbyPlatform

/// A group conversation: one session, in which whoever invites introduces the members to each other.
package final class Chat: Sendable {
  let home: Home
  let node: Node
  let presence: Presence
  let session: Session
  let report: @Sendable (ChatEvent) -> Void
  /// Keys that the user named in full, which need no pairing.
  let namedKeys: Watched<Set<PeerID>>
  let waitingInvitations = Watched<[Invitation]>([])
  /// False for one who has left.
  private let attendance = Watched<[Peer: Bool]>([:])

  /// Listens on `port`, or else on the usual one if it is free, and leaves the chat when `body` ends.
  package static func run<Outcome: Sendable>(
    _ home: Home, port: UInt16?, isOnTerminal: @escaping @Sendable () -> Bool,
    report: @escaping @Sendable (ChatEvent) -> Void,
    _ body: (Chat) async throws -> Outcome
  ) async throws -> Outcome {
    let namedKeys = Watched<Set<PeerID>>([])
    // This also judges the members whom an inviter introduces.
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
    // What is said during a break would be missed in silence, so a lost link shows as a departure.
    session = node.makeSession(Session.Options(reconnects: false))
  }

  package var members: [Device] { session.connectedPeers.map(home.store.device).sorted { $0.name < $1.name } }

  /// Invites everyone at once and reports each failure. Succeeds if anyone joined.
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

  /// Returns once anyone has joined, even if they have left again.
  package func waitForCompany() async throws { try await attendance.wait { !$0.isEmpty } }

  /// Returns false if nobody is there to hear it.
  package func say(_ line: [UInt8]) async throws -> Bool {
    await dropBlockedMembers()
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
      // A chat has no control socket through which `ferry visibility` or `ferry forget` could tell it.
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
      await dropBlockedMembers()
      guard home.store.device(message.sender).standing != .blocked else { continue }
      if attendance.value[message.sender] == nil { note(message.sender, isPresent: true) }
      report(
        .message(
          Array(message.data.prefix(ChatProtocol.messageBytes)), from: home.store.device(message.sender)))
    }
  }

  /// A chat has no control socket through which `ferry block` could tell it, so it looks before each line.
  private func dropBlockedMembers() async {
    try? await home.store.reload()
    for peer in session.connectedPeers where home.store.device(peer).standing == .blocked {
      session.disconnect(peer)
    }
  }

  /// Reports within the update, so that no message can be shown before its sender's arrival.
  private func note(_ peer: Peer, isPresent: Bool) {
    let device: Device = home.store.device(peer)
    attendance.update { attendance in
      if attendance.updateValue(isPresent, forKey: peer) != isPresent {
        report(isPresent ? .joined(device) : .left(device))
      }
    }
  }
}
