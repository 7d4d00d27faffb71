import NearbyPlatform

/// A value of D-Bus's type system, as an argument of a call, a reply or a signal.
///
/// Each case has exactly one D-Bus type, so a value can be sent without a signature. The accessors return nil
/// or an empty result for a value of another type, so that an unexpected reply never traps.
package indirect enum BusValue: Sendable {
  case bool(Bool)
  case byte(UInt8)
  case uint32(UInt32)
  /// A 64-bit signed integer. A received integer whose type has no case of its own becomes one too.
  case integer(Int64)
  case string(String)
  case path(String)
  case descriptor(Descriptor)
  case bytes([UInt8])
  /// An array, with the signature of its elements. A dictionary is an array of `entry`.
  case array([BusValue], of: String)
  case entry(BusValue, BusValue)
  case structure([BusValue])
  case variant(BusValue)

  package static func strings(_ strings: [String]) -> BusValue { .array(strings.map(string), of: "s") }

  /// Returns a dictionary of the type `a{sv}`, in which D-Bus passes properties and options.
  package static func properties(_ values: [String: BusValue]) -> BusValue {
    .array(values.map { .entry(.string($0.key), .variant($0.value)) }, of: "{sv}")
  }

  var signature: String {
    switch self {
    case .bool: "b"
    case .byte: "y"
    case .uint32: "u"
    case .integer: "x"
    case .string: "s"
    case .path: "o"
    case .descriptor: "h"
    case .bytes: "ay"
    case .array(_, let element): "a" + element
    case .entry(let key, let value): "{\(key.signature)\(value.signature)}"
    case .structure(let fields): "(\(fields.map(\.signature).joined()))"
    case .variant: "v"
    }
  }

  // MARK: Reading, which looks through variants

  private var content: BusValue { if case .variant(let inner) = self { inner.content } else { self } }

  package var bool: Bool? { if case .bool(let value) = content { value } else { nil } }
  package var bytes: [UInt8]? { if case .bytes(let value) = content { value } else { nil } }
  package var descriptor: Descriptor? { if case .descriptor(let value) = content { value } else { nil } }

  /// The value of an integer of any type.
  package var integer: Int64? {
    switch content {
    case .byte(let value): Int64(value)
    case .uint32(let value): Int64(value)
    case .integer(let value): value
    default: nil
    }
  }

  /// The text of a string or an object path.
  package var text: String? {
    switch content {
    case .string(let text), .path(let text): text
    default: nil
    }
  }

  /// The elements of an array, or the fields of a structure.
  package var elements: [BusValue] {
    switch content {
    case .array(let elements, _), .structure(let elements): elements
    default: []
    }
  }

  /// The entries of a dictionary whose keys are strings or object paths.
  package var dictionary: [String: BusValue] {
    elements.reduce(into: [:]) { result, element in
      if case .entry(let key, let value) = element, let name = key.text { result[name] = value }
    }
  }

  package subscript(key: String) -> BusValue? { dictionary[key] }
}
