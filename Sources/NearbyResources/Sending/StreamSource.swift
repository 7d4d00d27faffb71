import FoundationEssentials
import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire
import Synchronization

/// The content of a `Resource` that comes from an asynchronous sequence or from a text, instead of from
/// files.
///
/// `ContentServer` reads it from the start to the end. A text can be read any number of times, but a sequence
/// only once.
final class StreamSource: Sendable {
  typealias Sink = (Data) async throws -> Void

  /// The file name under which a text is offered.
  static let textName: String = "message.txt"

  /// The message, or nil if the content comes from a sequence.
  let text: String?
  let fingerprint: UInt128
  private let name: String
  /// Passes all of the content to the given sink, in order.
  private let produce: @Sendable (Sink) async throws -> Void
  private let isUsed = Atomic<Bool>(false)

  init<Bytes: AsyncSequence & Sendable>(_ bytes: Bytes, named name: String) where Bytes.Element == Data {
    text = nil
    fingerprint = .random(in: .min ... .max)
    self.name = name
    produce = { sink in
      var iterator: Bytes.AsyncIterator = bytes.makeAsyncIterator()
      while true {
        let data: Data?
        do {
          data = try await iterator.next()
        } catch {
          if error is CancellationError { throw error }
          throw TransferFailure(
            source: .sourceUnreadable, "cannot read \"\(printable(name))\": \(error)", cause: error)
        }
        // A cancelled sequence may simply end, which must not be mistaken for the end of the content.
        try Task.checkCancellation()
        guard let data else { return }
        try await sink(data)
      }
    }
  }

  init(text: String) {
    self.text = text
    fingerprint = contentDigest(Array(text.utf8))
    name = Self.textName
    produce = { try await $0(Data(text.utf8)) }
  }

  /// Returns a manifest with one file of size 0, which is how a stream or a text is offered.
  func makeManifest() throws -> Manifest {
    guard text?.utf8.count ?? 0 <= ResourceLimits.textBytes else {
      throw NearbyError(
        .limitExceeded, "a text may have \(ResourceLimits.textBytes >> 20) MiB. Send it as a file.")
    }
    var manifest = Manifest()
    do {
      try manifest.append(
        depth: 0, name: Array(name.utf8), .init(kind: .file, permissions: 0o666, seconds: 0))
    } catch {
      throw NearbyError(.invalidArgument, "cannot send a stream as \"\(printable(name))\": \(error)")
    }
    return manifest
  }

  /// Passes all of the content to `sink`, in order. Throws if the content is a sequence that was read before.
  func read(into sink: Sink) async throws {
    guard text != nil || !isUsed.exchange(true, ordering: .relaxed) else {
      throw TransferFailure(
        source: .sourceUnreadable,
        "\"\(printable(name))\" was cut short, and a stream cannot be read twice. Send it again from the start."
      )
    }
    try await produce(sink)
  }
}
