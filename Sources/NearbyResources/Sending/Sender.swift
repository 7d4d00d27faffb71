import Nearby
import NearbyPlatform
import NearbyWire

/// The sending side of a transfer: offers, answers requests, and waits for the receipt.
struct Sender: Sendable {
  enum Content: Sendable {
    case tree(SourceTree)
    case stream(StreamSource)
  }

  private let content: Content
  private let manifest: Manifest
  private let header: OfferHeader
  private let resource: Resource
  private let options: SendOptions
  private let transfer: Transfer

  init(_ unscanned: Resource, options: SendOptions, transfer: Transfer) async throws {
    resource = try await unscanned.scanned()
    self.options = options
    self.transfer = transfer
    let id: UInt128 = resource.id.value
    switch resource.content {
    case .tree(let tree):
      content = .tree(tree)
      manifest = tree.manifest
      header = OfferHeader(id: id, fingerprint: tree.fingerprint, kind: .files, entryCount: manifest.count)
    case .stream(let stream):
      content = .stream(stream)
      manifest = try stream.makeManifest()
      header = OfferHeader(
        id: id, fingerprint: stream.fingerprint, kind: stream.text == nil ? .stream : .text, entryCount: 1)
    case .paths:
      throw NearbyError(.invalidArgument, "\"\(resource.name)\" was not scanned")
    }
  }

  /// One attempt, on one channel.
  func run(on channel: TransferChannel) async throws -> Receipt {
    do {
      let receipt: Receipt = try await transfer.unlessCancelled { try await converse(on: channel) }
      await channel.finish(with: nil)
      return receipt
    } catch {
      throw await channel.abort(error)
    }
  }

  private func converse(on channel: TransferChannel) async throws -> Receipt {
    let (requests, queue) = AsyncStream<ContentRequest>.makeStream(bufferingPolicy: .bufferingOldest(1))
    return try await withThrowingTaskGroup(of: Receipt?.self) { group in
      defer { group.cancelAll() }
      group.addTask { try await listen(on: channel, queueing: queue) }
      group.addTask {
        do {
          try await onBlockingThreads { try await serve(requests, on: channel) }
        } catch is NearbyError {
          // The channel refused a write. Whatever the receiver said before it left explains why.
        }
        return nil
      }
      for try await case let receipt? in group { return receipt }
      throw CancellationError()
    }
  }

  private func serve(_ requests: AsyncStream<ContentRequest>, on channel: TransferChannel) async throws {
    try await channel.send(.offer(header))
    for page in manifest.pages { try await channel.send(.entries(page)) }
    let server: ContentServer = ContentServer(content, channel: channel, options: options, transfer: transfer)
    for await request in requests { try await server.answer(request) }
  }

  private func listen(
    on channel: TransferChannel, queueing queue: AsyncStream<ContentRequest>.Continuation
  ) async throws -> Receipt {
    var bytes: Int64 = 0
    while true {
      switch try await channel.receive().message {
      case .request(let request):
        if case .dropped = queue.yield(request) {
          throw WireError("a request came before the last was answered")
        }
      case .progress(let held):
        bytes = held
        transfer.report(bytes: bytes, of: resource.totalBytes)
      case .receipt(let report):
        bytes = resource.totalBytes ?? bytes
        transfer.report(bytes: bytes, of: resource.totalBytes)
        return Receipt(
          bytes: bytes, skipped: resource.leftOut + report.omissions, renamed: report.renames,
          identicalCount: report.identicalCount)
      default:
        throw WireError("a receiver sent a sender's message")
      }
    }
  }
}
