/// Code of ours that reads bytes from outside. `make fuzz` and `FuzzTests` both work from `Parser.all`.
struct Parser: Sendable, CustomStringConvertible {
  /// The parser accepted something, and what it made of it breaks a rule.
  struct Defect: Error {
    let rule: String
  }

  static let all: [Parser] = sessions + resources + userInput + gateways + service + radios + wormholes

  let name: String
  /// Inputs that it accepts, for mutation to start from.
  let samples: [[UInt8]]
  /// Throws to refuse its input.
  let read: @Sendable ([UInt8]) throws -> Void

  init(_ name: String, samples: [[UInt8]], read: @escaping @Sendable ([UInt8]) throws -> Void) {
    self.name = name
    self.samples = samples
    self.read = read
  }

  init(_ name: String, texts: [String], read: @escaping @Sendable (String) throws -> Void) {
    self.init(name, samples: texts.map(bytes)) { try read(String(decoding: $0, as: UTF8.self)) }
  }

  var description: String { name }

  /// The rule that reading `input` breaks. Refusing it breaks none.
  func defect(on input: [UInt8]) -> String? {
    do {
      try read(input)
      return nil
    } catch {
      return (error as? Defect)?.rule
    }
  }
}

func require(_ rule: String, _ holds: Bool) throws {
  if !holds { throw Parser.Defect(rule: rule) }
}

/// For parsers that refuse by returning nil.
func accepted<Value>(_ value: Value?) throws -> Value {
  guard let value else { throw CancellationError() }
  return value
}

func bytes(_ text: String) -> [UInt8] { Array(text.utf8) }
