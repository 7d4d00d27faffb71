import FerryTestSupport
import Nearby
import NearbyPlatform
import NearbyWire

@testable import NearbyResources

/// A source folder and an inbox, and attempts to move one into the other over a link in memory.
struct Rig: Sendable {
  struct Attempt: Sendable {
    let receipt: Result<Receipt, any Error>
    let arrival: Result<Arrival, any Error>

    var codes: [NearbyError.Code?] { [receipt.code, arrival.code] }
  }

  static let alice = Peer(id: PeerID(bytes: Array(repeating: 1, count: 32))!, name: "alice")
  static let bob = Peer(id: PeerID(bytes: Array(repeating: 2, count: 32))!, name: "bob")
  /// In memory, so that flushing the file system waits for nobody else's writes.
  private static let shared = Result { try Scratch(capacity: 2 << 30) }

  let root: LocalPath
  let id = ResourceID()
  let offered: Tree
  var options = ReceiveOptions(trustsSender: true)
  var sendOptions = SendOptions()
  var folderOptions = FolderOptions()
  /// Whether each top-level entry is an item of its own.
  var isShared = false

  var source: LocalPath { root.appending("source") }
  var inboxPath: LocalPath { root.appending("inbox") }
  var visible: Tree { get throws { try Tree(reading: inboxPath) } }
  var staged: Tree { get throws { try Tree(reading: inboxPath.appending(".ferry")) } }

  init(_ offered: Tree, inbox: Tree = [:], in scratch: Scratch? = nil) throws {
    root = try (scratch ?? Self.shared.get()).localPath(id.description)
    self.offered = offered
    try offered.write(to: source)
    try inbox.write(to: inboxPath)
  }

  func remove() { try? Directory(at: root.parent).removeTree(root.name) }

  func resource(observer: (any FileObserver)? = nil) throws -> Resource {
    let roots = offered.roots.map { SourceRoot(path: source.appending($0.bytes), followsSymlink: false) }
    var resource = Resource(try SourceTree(scanning: roots, options: folderOptions, observer: observer))
    resource.id = id
    return resource
  }

  /// A new value each time, as after a restart.
  func inbox(observer: (any FileObserver)? = nil) async throws -> Inbox {
    try await Inbox(at: inboxPath, journal: root.appending("journal.db"), observer: observer)
  }

  func attempt(
    _ given: Resource? = nil, over link: MemoryLink = MemoryLink(), disk: (any FileObserver)? = nil,
    sending: Transfer = Transfer(), receiving: Transfer = Transfer()
  ) async throws -> Attempt {
    if isShared { return try await share(items(), over: link, disk: disk).attempt }
    let sender = try await Sender(given ?? resource(), options: sendOptions, transfer: sending)
    let inbox = try await inbox(observer: disk)
    async let receipt = outcome { try await sender.run(on: TransferChannel(link.sender, peer: Self.bob)) }
    let arrival = await outcome {
      try await link.offer().accept(into: inbox, options: options, transfer: receiving)
    }
    return Attempt(receipt: await receipt, arrival: arrival)
  }

  /// An attempt that must succeed on both sides.
  @discardableResult
  func deliver(_ given: Resource? = nil, over link: MemoryLink = MemoryLink()) async throws -> (
    Receipt, Arrival
  ) {
    let attempt = try await attempt(given, over: link)
    return (try attempt.receipt.get(), try attempt.arrival.get())
  }
}

extension Sender {
  init(_ resource: Resource, options: SendOptions, transfer: Transfer) async throws {
    self.init(try await OutgoingItems([resource.scanned()]) { _ in }, options: options, transfer: transfer)
  }
}

extension MemoryLink {
  func offer() async throws -> ResourceOffer {
    let channel = TransferChannel(receiver, peer: Rig.alice)
    do {
      return try await ResourceOffer(incoming: .read(from: channel, after: channel.receive().message))
    } catch {
      throw await channel.fail(error)
    }
  }
}

extension Buffer {
  var message: ResourceMessage? { try? withBytes { try ResourceMessage($0) } }
}

func outcome<Value>(of body: () async throws -> Value) async -> Result<Value, any Error> {
  do { return .success(try await body()) } catch { return .failure(error) }
}

extension Result {
  var code: NearbyError.Code? { error?.code }
  var error: NearbyError? { if case .failure(let error) = self { error as? NearbyError } else { nil } }
  var isSuccess: Bool { (try? get()) != nil }
}
