#include "unit.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Support/xxhash.h>

using namespace llvm;

namespace tare {

static StructType *descriptor_type(LLVMContext &context) {
    Type *word = Type::getInt32Ty(context), *pointer = PointerType::getUnqual(context);
    return StructType::get(word, word, pointer, pointer, pointer, pointer);
}

// A type beside `char`, which no access of the program's can alias. Null if the program has no such types.
static MDNode *own_type(Module &module, StringRef name) {
    for (Function &function : module)
        for (Instruction &instruction : instructions(function))
            if (MDNode *root = instruction.getMetadata(LLVMContext::MD_tbaa)) {
                while (root->getNumOperands() > 1 && isa<MDNode>(root->getOperand(1)))
                    root = cast<MDNode>(root->getOperand(1));
                MDBuilder types(module.getContext());
                MDNode *type = types.createTBAAScalarTypeNode(name, root);
                return root->getNumOperands() == 1 ? types.createTBAAStructTagNode(type, type, 0) : nullptr;
            }
    return nullptr;
}

Unit::Unit(Module &module, const Catalog &catalog)
    : module(module), catalog(catalog),
      is_library(module.getPICLevel() != PICLevel::NotPIC && module.getPIELevel() == PIELevel::Default) {
    LLVMContext &context = module.getContext();
    descriptor = new GlobalVariable(module, descriptor_type(context), false, GlobalValue::InternalLinkage,
                                    nullptr, "tare.module");
    spare =
        new GlobalVariable(module, Type::getInt8Ty(context), false, GlobalValue::InternalLinkage, nullptr);
    cell = new GlobalVariable(module, PointerType::getUnqual(context), false, GlobalValue::ExternalLinkage,
                              nullptr, is_library ? "tare_cells" : "", nullptr,
                              GlobalValue::InitialExecTLSModel);
    if (catalog.link_time != LinkTime::none) {
        cell_type = own_type(module, "Tare's cell");
        slot_type = own_type(module, "Tare's slot");
    }
}

unsigned Unit::add_probe(uint32_t region, const Shares &shares) {
    probes.emplace_back(region, shares);
    return probes.size() - 1;
}

unsigned Unit::add_counter(const Shares &shares) {
    return counters.try_emplace(shares, counters.size()).first->second;
}

uint32_t Unit::chain_of(const DILocation *location) {
    if (!location || !location->getInlinedAt())
        return TARE_NONE;
    const uint32_t outer = chain_of(location->getInlinedAt());
    const auto region = catalog.inlinable.find(location->getScope()->getSubprogram());
    if (region == catalog.inlinable.end())
        return outer;
    const auto [number, is_new] = chain_numbers.try_emplace({region->second, outer}, chains.size());
    if (is_new) {
        // Link-time optimisation moves code between units, so the key must mean the same in all of them.
        const Region &inlined = catalog.regions[region->second];
        const std::string identity = inlined.linker_name + ' ' + inlined.file + ' ' +
                                     utostr(outer == TARE_NONE ? 0 : chains[outer].key);
        chains.push_back({xxh3_64bits(identity) << 16 | TARE_KEY_MARK, region->second, outer});
    }
    return number->second;
}

uint64_t Unit::chain_key(const DILocation *location) {
    const uint32_t chain = chain_of(location);
    return chain == TARE_NONE ? TARE_KEY_MARK : chains[chain].key;
}

template <typename Access> static Access *unsanitized(Access *access, MDNode *type = nullptr) {
    access->setMetadata(LLVMContext::MD_tbaa, type);
    access->setNoSanitizeMetadata();
    return access;
}

Value *Unit::block_address(IRBuilderBase &builder) {
    Value *held = unsanitized(builder.CreateLoad(builder.getPtrTy(), builder.CreateThreadLocalAddress(cell)),
                              cell_type);
    if (!is_library)
        return held;
    Type *word = builder.getInt64Ty();
    Value *number =
        unsanitized(builder.CreateLoad(builder.getInt32Ty(),
                                       builder.CreateStructGEP(descriptor->getValueType(), descriptor, 1)),
                    cell_type);
    Value *distance = unsanitized(
        builder.CreateLoad(word, builder.CreateGEP(word, held, builder.CreateZExt(number, word))), cell_type);
    return builder.CreateIntToPtr(builder.CreateAdd(distance, builder.CreatePtrToInt(spare, word)),
                                  builder.getPtrTy());
}

Value *Unit::probe_address(IRBuilderBase &builder, unsigned probe) {
    return builder.CreateConstGEP1_64(builder.getInt8Ty(), block_address(builder),
                                      probe * sizeof(tare_probe));
}

Value *Unit::add_to(IRBuilderBase &builder, Value *address, Value *amount) {
    Value *sum =
        builder.CreateAdd(unsanitized(builder.CreateLoad(builder.getInt64Ty(), address), slot_type), amount);
    unsanitized(builder.CreateStore(sum, address), slot_type);
    return sum;
}

void Unit::add_to_counter(IRBuilderBase &builder, Value *block, unsigned counter, Value *amount) {
    const size_t offset = counters_start + counter * sizeof(uint64_t);
    add_to(builder, builder.CreateConstGEP1_64(builder.getInt8Ty(), block, offset), amount);
}

// In a section of its own, so that it does not keep a function that the linker would drop.
GlobalVariable *Unit::data_about(const Constant &function, Constant *contents) {
    auto *data = new GlobalVariable(module, contents->getType(), true, GlobalValue::PrivateLinkage, contents,
                                    "tare.data." + function.getName());
    data->setSection(".data.rel.ro.tare." + utohexstr(xxh3_64bits(function.getName())));
    return data;
}

Value *Unit::cell_address(IRBuilderBase &builder) {
    if (is_library)
        return ConstantPointerNull::get(builder.getPtrTy());
    return builder.CreateThreadLocalAddress(cell);
}

SmallVector<Value *> Unit::twin_arguments(IRBuilderBase &builder, unsigned probe, Constant *function) {
    Constant *twinned = ConstantStruct::getAnon({descriptor, function, builder.getInt64(probe)});
    return {data_about(*function, twinned), cell_address(builder)};
}

SmallVector<Value *> Unit::enter_arguments(IRBuilderBase &builder, unsigned probe, Constant *function) {
    Value *address = function ? function : ConstantPointerNull::get(builder.getPtrTy());
    // Through data, or an object that was compiled for an executable could no longer go into a library.
    if (auto *global = dyn_cast_or_null<GlobalValue>(function);
        global && !global->hasLocalLinkage() && !is_library)
        address = unsanitized(builder.CreateLoad(builder.getPtrTy(), data_about(*function, function)));
    return {descriptor, builder.getInt32(probe), cell_address(builder), address};
}

FunctionCallee Unit::runtime_function(StringRef name, Type *result, ArrayRef<Value *> arguments) {
    const auto types = map_to_vector(arguments, [](const Value *argument) { return argument->getType(); });
    FunctionCallee callee = module.getOrInsertFunction(name, FunctionType::get(result, types, false));
    cast<Function>(callee.getCallee())->addFnAttr(Attribute::NonLazyBind);
    return callee;
}

CallInst *Unit::call_runtime(IRBuilderBase &builder, StringRef name, Type *result,
                             ArrayRef<Value *> arguments) {
    FunctionCallee callee = runtime_function(name, result, arguments);
    cast<Function>(callee.getCallee())->setDoesNotThrow();
    CallInst *call = builder.CreateCall(callee, arguments);
    call->setTailCallKind(CallInst::TCK_NoTail); // the runtime reads its caller's stack pointer
    return call;
}

template <typename Entry> static void append(std::string &bytes, const Entry &entry) {
    bytes.append(reinterpret_cast<const char *>(&entry), sizeof entry);
}

std::string Unit::table() const {
    std::string entries, strings;
    StringMap<uint32_t> offsets;
    const auto intern = [&](const std::string &text) {
        const auto [offset, is_new] = offsets.try_emplace(text, strings.size());
        if (is_new)
            strings.append(text.c_str(), text.size() + 1);
        return offset->second;
    };
    intern(catalog.compiler);
    tare_table header{};
    const auto add_terms = [&](size_t slot, const Shares &shares) {
        for (const auto &[key, factor] : shares)
            append(entries, tare_term{static_cast<uint32_t>(slot), key >> 3, key & 7, factor});
        header.term_count += shares.size();
    };
    for (const auto &[index, probe] : enumerate(probes))
        add_terms(index, probe.second);
    for (const auto &[shares, index] : counters)
        add_terms(probes.size() + index, shares);
    for (const tare_chain &chain : chains)
        append(entries, chain);
    for (const Region &region : catalog.regions)
        append(entries,
               tare_region_entry{intern(region.name), intern(region.linker_name), intern(region.file),
                                 region.line, region.kind | (region.is_estimated ? TARE_ESTIMATED : 0)});
    for (const SourceLoop &loop : catalog.loops)
        append(entries, tare_loop_entry{loop.region, intern(loop.file), loop.line,
                                        loop.ordinal | (loop.is_estimated ? TARE_ESTIMATED : 0)});
    for (const SourceLoop &loop : catalog.loops)
        append(entries, loop.extent);
    for (const auto &probe : probes)
        append(entries, probe.first);
    entries += strings;
    entries.resize(alignTo(entries.size() + 1, 8));

    header.size = sizeof header + entries.size();
    header.fortran = catalog.is_fortran();
    header.has_extents = true;
    header.chain_count = chains.size();
    header.region_count = catalog.regions.size();
    header.loop_count = catalog.loops.size();
    header.probe_count = probes.size();
    header.counter_count = counters.size();
    std::string bytes;
    append(bytes, header);
    return bytes + entries;
}

// A label that belongs to no code, from which the runtime finds the others. It stays as long as the table
// does.
static Constant *first_label(Module &module, GlobalVariable &table) {
    IRBuilder<> builder(module.getContext());
    Constant *contents =
        ConstantStruct::getAnon({builder.getInt32(0), builder.getInt64(TARE_KEY_MARK)}, true);
    auto *label = new GlobalVariable(module, contents->getType(), true, GlobalValue::InternalLinkage,
                                     contents, "tare.label");
    label->setSection(TARE_CHAIN_SECTION);
    label->setAlignment(Align(1));
    label->setMetadata(LLVMContext::MD_associated,
                       MDNode::get(module.getContext(), ValueAsMetadata::get(&table)));
    return label;
}

void Unit::finish() {
    if (probes.empty()) {
        for (GlobalVariable *unused : {descriptor, spare, cell})
            unused->eraseFromParent();
        return;
    }
    IRBuilder<> builder(module.getContext());
    const std::string bytes = table();
    Constant *contents = ConstantDataArray::getString(module.getContext(), bytes, false);
    auto *table = new GlobalVariable(module, contents->getType(), true, GlobalValue::PrivateLinkage, contents,
                                     "tare.table");
    table->setAlignment(Align(8));

    auto *block_type =
        ArrayType::get(builder.getInt8Ty(), counters_start + counters.size() * sizeof(uint64_t));
    auto *block = new GlobalVariable(module, block_type, false, GlobalValue::InternalLinkage,
                                     Constant::getNullValue(block_type), "tare.spare");
    block->setAlignment(Align(sizeof(tare_probe)));
    spare->replaceAllUsesWith(block);
    spare->eraseFromParent();

    Constant *label = first_label(module, *table);
    descriptor->setInitializer(ConstantStruct::get(descriptor_type(module.getContext()),
                                                   builder.getInt32(TARE_ABI_VERSION), builder.getInt32(0),
                                                   table, block, label, label));
    if (!is_library) {
        // A local cell would get a relocation that only executables allow, yet such objects do end up in
        // libraries. For a weak one the linker picks the fast form where it can.
        cell->setName("tare.cell." + utohexstr(xxh3_64bits(bytes)));
        cell->setLinkage(GlobalValue::WeakAnyLinkage);
        cell->setInitializer(block);
    }
}

} // namespace tare
