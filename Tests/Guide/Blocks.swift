// The code blocks of docs/reference/library.md, given what they need to compile as an application's own code.

import Foundation
import Nearby
import NearbyResources

struct Move: Codable {}

@MainActor
final class Room {
  private(set) var peers = PeerSnapshot()
  private let node: Node
  private let session: Session

  init(name: String, key: URL) throws {
    let identity: Identity = try .stored(at: LocalPath(key))
    node = try Node.start(.init(service: ServiceType("My-Game"), name: name, identity: identity))
    session = node.makeSession()
  }

  func start() async throws {
    try await node.advertise()
    Task { [weak self, snapshots = session.snapshots] in
      for try await snapshot in snapshots { self?.peers = snapshot }
    }
  }

  func stop() async { await node.stop() }
}

func browse(from node: Node) async throws {
  for try await event in node.browse() {
    switch event {
    case .found(let other), .updated(let other): print(other.peer, other.info)
    case .lost(let other): print(other.peer, "is gone")
    }
  }
}

func invite(to session: Session, text: String, id: PeerID) async throws {
  try await session.invite(Ticket(text))
  try await session.invite(addresses: [Address("nas.example:4000")], expecting: id)
}

func exchangeMessages(in session: Session, with peer: Peer, data: Data, move: Move) async throws {
  try await session.send(data)  // to all
  try await session.send(data, to: [peer], delivery: .unreliable)
  try await session.send(encoding: move)  // as JSON

  for await message in session.messages {
    if let move = try? message.decode(Move.self) { print(message.sender, move) }
  }
}

func exchangeStreams(in session: Session, with peer: Peer, data: Data) async throws {
  let stream: ByteStream = try await session.openStream(named: "log", to: peer)
  try await stream.write(data)
  stream.close()

  for await stream in session.streams {
    Task { for try await data in stream { print(stream.name, data.count) } }
  }
}

/// The guide's sender.
public func send(_ url: URL, to peer: Peer, in session: Session) async throws {
  let transfer = Transfer()
  Task { [updates = transfer.updates] in for await progress in updates { print(progress.bytes) } }
  let options = SendOptions(answerTimeout: .seconds(60))
  try await session.send(.file(at: LocalPath(url)), to: peer, options: options, transfer: transfer)
}

/// The guide's receiver.
public func receive(in session: Session, into downloads: URL) async throws {
  let inbox = try await Inbox(at: LocalPath(downloads))
  for await offer in session.offers {
    Task {
      do {
        print(try await offer.accept(into: inbox).paths)
      } catch {
        print(offer.name, "stopped:", error)  // If the link was lost, it will be offered again.
      }
    }
  }
}

/// The guide's two nodes in memory.
public func joinInMemory() async throws -> (nodes: [Node], alice: Session, bob: Session) {
  let network = MemoryNetwork()
  let nodes: [Node] = try ["alice", "bob"].map { name in
    var configuration = try Node.Configuration(
      service: ServiceType("my-game"), name: name, identity: .generate())
    configuration.network = network
    return try Node.start(configuration)
  }
  let alice: Session = nodes[0].makeSession()
  let bob: Session = nodes[1].makeSession()
  try await nodes[1].advertise()
  Task { await nodes[1].invitations.next()?.accept(into: bob) }
  try await alice.invite(nodes[1].peer)
  return (nodes, alice, bob)
}

/// What the guide's table says of paths. This target is built with MemberImportVisibility.
func convert(_ path: LocalPath) -> (URL, String?, [LocalPath]) {
  (path.url, path.string, [LocalPath(bytes: path.bytes), LocalPath(path.description), "a literal"])
}

/// The values that the guide says an application can make for its tests.
func samples(of peer: Peer) -> [Any] {
  [
    PeerSnapshot(nearby: [DiscoveredPeer(peer: peer)]), PeerEvent(peer: peer, state: .connected),
    PeerCertificates(id: peer.id, chain: []), Message(sender: peer, data: Data()),
    NearbyError(.closed, "closed"),
    Transfer.Progress(bytes: 1), ResourceEntries.Entry(path: "a", size: 1, kind: .file),
    Receipt(bytes: 1, skipped: [Omission(path: "a", reason: "unreadable")]),
    Arrival(paths: ["b"], bytes: 1, renamed: [Rename(path: "a", newName: "b")]),
  ]
}
